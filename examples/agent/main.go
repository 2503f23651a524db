// Agent is an MCP server, over standard input and output, that lets a model
// fetch from an allow-list.
//
//	agent -allow docs.example.com -allow api.example.com/v1/
//
// If FETCH_AUTHORIZATION is set, it is the Authorization header of every
// request, to every allowed host. The model cannot replace it, but can read it
// if a server echoes it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/fetch"
)

func main() {
	// Standard output carries the protocol, and slog writes to standard error.
	err := run(context.Background(), os.Args[1:], &safehttp.Transport{}, &mcp.StdioTransport{}, slog.Default())
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run gives guard the policy that args ask for, and serves until the client leaves.
func run(ctx context.Context, args []string, guard *safehttp.Transport, conn mcp.Transport, log *slog.Logger) error {
	var allow []string
	flags := flag.NewFlagSet("agent", flag.ContinueOnError)
	flags.Func("allow", "a `host`, *.domain or host/path/ that may be fetched; repeat, or separate by commas", func(s string) error {
		allow = append(allow, strings.Split(s, ",")...)
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return err
	}
	if len(allow) == 0 || flags.NArg() > 0 {
		return errors.New("usage: agent -allow HOST [-allow HOST]")
	}

	guard.Policy = safehttp.AgentPolicy(allow...)
	tool := &fetch.Tool{Transport: guard}
	if key := os.Getenv("FETCH_AUTHORIZATION"); key != "" {
		tool.Header = http.Header{"Authorization": {key}}
	}
	if err := tool.Validate(); err != nil {
		return err
	}
	return newServer(tool, log).Run(ctx, conn)
}

type pageArgs struct {
	URL      string `json:"url" jsonschema:"the absolute URL of the page"`
	MaxChars int    `json:"max_chars,omitempty" jsonschema:"the most characters to return, up to 20000"`
}

func newServer(tool *fetch.Tool, log *slog.Logger) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "safehttp-fetch", Version: "1.0.0"}, nil)

	// The SDK's typed AddTool would answer a bad argument in its own words, so
	// this handler takes the raw arguments.
	server.AddTool(&mcp.Tool{
		Name:        "fetch",
		Description: "Makes an HTTP request, and returns its status, headers and body.\n" + tool.Describe(),
		InputSchema: fetch.RequestSchema(),
	}, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var req fetch.Request
		if err := req.UnmarshalJSON(call.Params.Arguments); err != nil {
			return failure(log, err), nil
		}
		result, err := tool.Do(ctx, req)
		if err != nil {
			return failure(log, err), nil
		}
		return success(result)
	})

	mcp.AddTool(server, &mcp.Tool{
		Name:        "read_page",
		Description: "Returns the title and the readable text of a web page.\n" + tool.Describe(),
	}, func(ctx context.Context, _ *mcp.CallToolRequest, args pageArgs) (*mcp.CallToolResult, any, error) {
		page, err := tool.Text(ctx, args.URL, args.MaxChars)
		if err != nil {
			return failure(log, err), nil, nil
		}
		reply, err := success(page)
		return reply, nil, err
	})
	return server
}

func success(v any) (*mcp.CallToolResult, error) {
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false) // "\u003c" costs the model more than "<".
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text.String()}}}, nil
}

// failure is a result and not a protocol error, so that the model sees it and can correct its call.
func failure(log *slog.Logger, err error) *mcp.CallToolResult {
	log.Warn("call failed", "error", err) // The log gets the host, the address and the rule.
	var result mcp.CallToolResult
	result.SetError(err) // The model gets only the text.
	return &result
}
