// Package reader gives a language model a web page as Markdown, with protection
// against SSRF.
//
//	r := &reader.Reader{Tool: &fetch.Tool{Transport: &safehttp.Transport{}}}
//	page, err := r.Read(ctx, reader.Request{URL: url})
//
// The Markdown has the page's main content, with its headings, code, tables and
// absolute links. A long page is returned in parts: pass [Page.NextOffset] as
// the next [Request.Offset].
//
// # Costly pages
//
// The main content is found by go-readability and converted by
// html-to-markdown. Both need a tree and cannot be canceled, so they are given
// only pages of bounded size and depth. For any other page, the result is the
// plain text of the whole page, as from [fetch.Tool.Text].
//
// # Trust
//
// The package does not judge what a page says. A page can hold instructions
// aimed at the model. No script is run and no style sheet is read, so the
// Markdown can have text that a browser would hide.
package reader
