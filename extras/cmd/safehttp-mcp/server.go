package main

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/extras/reader"
	"github.com/safehttp/safehttp/fetch"
)

// These bound the body in a reply of the fetch tool, all of which goes into the
// model's context.
const (
	defaultFetchBytes = 20_000
	maxFetchBytes     = 100_000
)

// A server holds the two tools. Each has a transport of its own, because they
// need different limits.
type server struct {
	fetcher *fetch.Tool
	reader  *reader.Reader
	log     *slog.Logger
}

func newServer(opts *options, newTransport func(safehttp.Policy) *safehttp.Transport, log *slog.Logger) (*server, error) {
	fetchPolicy, readPolicy := opts.policy, opts.policy
	if limit := fetchPolicy.MaxResponseBytes; limit <= 0 || limit > maxFetchBytes {
		fetchPolicy.MaxResponseBytes = maxFetchBytes
	}
	if names := readPolicy.ResponseHeaders; names != nil {
		// The reader acts on these, and shows no header to the model.
		readPolicy.ResponseHeaders = slices.Concat(names, []string{"Content-Type", "Refresh", "Set-Cookie"})
	}
	makeTool := func(policy safehttp.Policy, authorization string) *fetch.Tool {
		return newTool(newTransport(policy), opts, authorization)
	}
	s := &server{
		fetcher: makeTool(fetchPolicy, opts.authorization),
		reader:  &reader.Reader{Tool: makeTool(readPolicy, opts.authorization)},
		log:     log,
	}
	if !opts.ignoreRobots {
		// The guard calls RefuseURL for every hop, so a redirect cannot lead around robots.txt.
		robots := newRobots(makeTool(opts.policy, ""), opts.userAgent)
		s.fetcher.Transport.RefuseURL = robots.check
		s.reader.Tool.Transport.RefuseURL = robots.check
	}
	return s, s.fetcher.Validate()
}

func newTool(transport *safehttp.Transport, opts *options, authorization string) *fetch.Tool {
	if opts.proxy != nil {
		transport.Proxy, transport.ProxyMode = http.ProxyURL(opts.proxy), opts.proxyMode
	}
	header := http.Header{}
	// A policy that drops User-Agent is a mistake only if the operator chose one.
	if opts.userAgent != defaultUserAgent || sendsUserAgent(&transport.Policy) {
		header.Set("User-Agent", opts.userAgent)
	}
	if authorization != "" {
		header.Set("Authorization", authorization)
	}
	return &fetch.Tool{Transport: transport, Header: header}
}

func sendsUserAgent(policy *safehttp.Policy) bool {
	isUserAgent := func(name string) bool { return strings.EqualFold(name, "User-Agent") }
	return policy.RequestHeaders == nil || slices.ContainsFunc(policy.RequestHeaders, isUserAgent)
}

func (s *server) serve(ctx context.Context, client mcp.Transport) error {
	policy, err := s.fetcher.Transport.EffectivePolicy()
	if err != nil {
		return err
	}
	fetchSchema, err := newFetchSchema(&policy)
	if err != nil {
		return err
	}
	// The handlers take the raw arguments. The SDK's typed AddTool would accept
	// repeated keys, and would answer a bad argument without a reason code.
	m := mcp.NewServer(&mcp.Implementation{Name: "safehttp-fetch", Version: "1.0.0"}, nil)
	m.AddTool(&mcp.Tool{
		Name: "read_page",
		Description: "Returns the main content of a web page as Markdown. A long page comes in parts: " +
			"to go on, call again with offset set to next_offset, until that is 0.\n" + s.reader.Tool.Describe(),
		InputSchema: newReadSchema(&policy),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, s.readPage)
	m.AddTool(&mcp.Tool{
		Name:        "fetch",
		Description: "Makes an HTTP request, and returns its status, headers and body. For a web page, prefer read_page.\n" + s.fetcher.Describe(),
		InputSchema: fetchSchema,
	}, s.fetch)
	return m.Run(ctx, client)
}

func (s *server) readPage(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	req, err := parseReadArguments(call.Params.Arguments)
	if err != nil {
		return s.fail(err)
	}
	page, err := s.reader.Read(ctx, req)
	if err != nil {
		return s.fail(err)
	}
	return reply(newPageReply(page), false)
}

func (s *server) fetch(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	var req fetch.Request
	if err := req.UnmarshalJSON(call.Params.Arguments); err != nil {
		return s.fail(err)
	}
	req.MaxBytes = cmp.Or(req.MaxBytes, defaultFetchBytes)
	result, err := s.fetcher.Do(ctx, req)
	if err != nil {
		return s.fail(err)
	}
	return reply(result, false)
}

// fail returns a result and not a protocol error, so that the model sees it and
// can correct its call. Only the log gets the host, the address and the rule.
func (s *server) fail(err error) (*mcp.CallToolResult, error) {
	s.log.Warn("call failed", "error", err)
	return reply(newFailure(err), true)
}

func reply[T *pageReply | *fetch.Result | *failure](value T, isError bool) (*mcp.CallToolResult, error) {
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false) // "\u003c" costs the model more than "<".
	if err := enc.Encode(value); err != nil {
		return nil, err
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text.String()}}, IsError: isError}, nil
}
