// Package fetch is an HTTP tool for a language model or for sandboxed code. It
// protects against SSRF: the caller chooses the URLs, and the program that
// makes the [Tool] decides, with a policy, what they can reach.
//
//	tool := &fetch.Tool{Transport: &safehttp.Transport{Policy: safehttp.AgentPolicy("docs.example.com")}}
//	page, err := tool.Text(ctx, url, 0)
//
// [Tool.Get] takes a URL, [Tool.Do] takes a model's JSON arguments, and
// [Tool.Text] returns the readable text of a page. [Tool.Describe] and
// [RequestSchema] tell the model what it may ask for.
//
// # Trust
//
// In this package, the caller is whoever chooses the arguments of a call. The
// caller is not trusted, and no argument can widen the transport's policy.
//
// The package does not judge what a response says. A page can hold instructions
// aimed at the model. A server that echoes a request's headers, in its body or
// in a Location, reveals any key in [Tool.Header] to the caller.
//
// # Errors
//
// Every error from a call has been through [safehttp.Redact], so its text can
// be shown to the caller. A 404 or a 500 is a result, not an error.
package fetch
