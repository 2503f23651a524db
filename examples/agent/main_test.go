package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

const key = "Bearer k-3f9a1c"

func TestServer(t *testing.T) {
	t.Setenv("FETCH_AUTHORIZATION", key)
	network := safehttptest.NewNetwork(t)
	network.Resolve("db.example.com", "10.0.0.5")
	network.Handle("docs.example.com", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != key:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/v1/guide":
			_, _ = io.WriteString(w, "<title>Guide</title><script>track()</script><p>Run make.")
		case r.URL.Path == "/v1/away":
			http.Redirect(w, r, "https://evil.example.com/", http.StatusFound)
		default:
			http.NotFound(w, r)
		}
	}))

	// Two pipes stand in for standard input and output.
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	var logged bytes.Buffer
	done := make(chan error, 1)
	go func() {
		defer serverIn.Close()
		args := []string{"-allow", "docs.example.com/v1/,db.example.com", "-allow", "*.example.org"}
		done <- run(t.Context(), args, network.Transport(safehttp.Policy{}),
			&mcp.IOTransport{Reader: serverIn, Writer: serverOut}, slog.New(slog.NewTextHandler(&logged, nil)))
	}()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	session, err := client.Connect(t.Context(), &mcp.IOTransport{Reader: clientIn, Writer: clientOut}, nil)
	if err != nil {
		t.Fatal(err)
	}

	listed, err := session.ListTools(t.Context(), nil)
	if err != nil || len(listed.Tools) != 2 {
		t.Fatalf("ListTools = %+v, %v; want two tools", listed, err)
	}
	for _, tool := range listed.Tools {
		schema, _ := json.Marshal(tool.InputSchema)
		if !strings.Contains(tool.Description, "docs.example.com/v1/, db.example.com, *.example.org") ||
			strings.Contains(tool.Description, key) || !strings.Contains(string(schema), `"required":["url"]`) {
			t.Errorf("%s has the description %q and the schema %s", tool.Name, tool.Description, schema)
		}
	}

	for _, tt := range []struct {
		tool, args string
		refused    bool
		want       string
	}{
		{"fetch", `{"url": "https://docs.example.com/v1/guide"}`, false, `"body":"<title>Guide</title>`},
		{"fetch", `{"url": "https://docs.example.com/v1/none"}`, false, `"status":404`},
		{"fetch", `{"url": "https://docs.example.com/v1/away"}`, false, `"location":"https://evil.example.com/"`},
		{"read_page", `{"url": "https://docs.example.com/v1/guide"}`, false, `"title":"Guide","text":"Run make."`},
		{"read_page", `{"url": "https://docs.example.com/v1/guide", "max_chars": 3}`, false, `"text":"Run","truncated":true`},

		{"fetch", `{"url": "https://evil.example.com/"}`, true, "not on the list"},
		{"fetch", `{"url": "https://docs.example.com/admin"}`, true, "not on the list"},
		{"fetch", `{"url": "http://docs.example.com/v1/guide"}`, true, "https://"},
		{"fetch", `{"url": "https://docs.example.com/v1/away", "follow_redirects": true}`, true, "another origin"},
		{"fetch", `{"url": "https://docs.example.com/v1/", "method": "POST"}`, true, "allowed: GET"},
		{"fetch", `{"url": "https://docs.example.com/v1/", "headers": {"authorization": "x"}}`, true, "cannot be set"},
		{"fetch", `{"url": "https://docs.example.com/v1/", "timeout_s": 600}`, true, "timeout_s must be a number from 1 to 120"},
		{"fetch", `{"url": "https://docs.example.com/v1/", "verify": false}`, true, "not an argument"},
		{"read_page", `{"url": "https://db.example.com/"}`, true, "address"},
		{"read_page", `{}`, true, "url"},
	} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tt.tool, Arguments: json.RawMessage(tt.args)})
		if err != nil {
			t.Fatalf("%s %s: %v", tt.tool, tt.args, err)
		}
		text := result.Content[0].(*mcp.TextContent).Text
		if result.IsError != tt.refused || !strings.Contains(text, tt.want) || strings.Contains(text, key) || strings.Contains(text, "10.0.0.5") {
			t.Errorf("%s %s = %q, IsError %v; want %q", tt.tool, tt.args, text, result.IsError, tt.want)
		}
	}

	_ = session.Close()
	if err := <-done; err != nil {
		t.Errorf("the server ended with %v", err)
	}
	if slices.Contains(network.Lookups(), "evil.example.com") || slices.Contains(network.Dials(), "10.0.0.5:443") {
		t.Errorf("resolved %v and dialed %v", network.Lookups(), network.Dials())
	}
	if log := logged.String(); !strings.Contains(log, "10.0.0.5") || strings.Contains(log, key) {
		t.Errorf("the log must have the refused address and no key:\n%s", log)
	}
}

func TestBadFlagsStopTheStart(t *testing.T) {
	start := func(args ...string) error {
		return run(t.Context(), args, safehttptest.NewNetwork(t).Transport(safehttp.Policy{}), nil, slog.Default())
	}
	if err := start(); err == nil || !strings.Contains(err.Error(), "usage") {
		t.Errorf("with no list: %v", err)
	}
	if err := start("-allow", "*"); !errors.Is(err, safehttp.ErrConfig) {
		t.Errorf("with a bad entry: %v", err)
	}
}
