// Package fetch is a tool to hand to a language model or to sandboxed code.
//
//	tool := &fetch.Tool{Transport: &safehttp.Transport{Policy: safehttp.AgentPolicy("docs.example.com")}}
//	page, err := tool.Text(ctx, url, 0)
//
// [Tool.Get] takes a URL, [Tool.Do] takes a model's JSON arguments, and
// [Tool.Text] returns the readable text of a page. [Tool.Describe] and
// [RequestSchema] tell the model what it may ask for.
//
// The host is the program that makes the Tool, and the caller is whoever
// chooses the arguments. The caller is not trusted, and the transport's policy
// is its ceiling. Every error from a call has been through [safehttp.Redact],
// so its text can go to the caller. A 404 or a 500 is a result, not an error.
//
// The package does not judge what a response says. A page can hold instructions
// aimed at the model, and a server that echoes a request's headers in its body
// or in a Location shows the caller the host's key.
package fetch
