// Package safehttp protects an [net/http.Client] against server-side request
// forgery (SSRF) when it fetches untrusted URLs.
//
// Call [NewClient] with a [Policy] or a preset, call [Wrap] on a client that you
// already have, or use a [Transport] directly:
//
//	client := &http.Client{Transport: &safehttp.Transport{}}
//
// An attacker may choose the URL, run its DNS zone and answer the request. The
// client still connects only to addresses that its policy allows, sends no
// credential to another origin, and spends bounded time and memory. It does not
// judge what an allowed host does with a request, or what the response says.
//
// # Policies
//
// The zero [Policy] allows any public host, within 30 seconds and 20 MiB.
// [WebhookPolicy], [PreviewPolicy], [MediaPolicy] and [AgentPolicy] are starting
// points for the common uses, and [CompatPolicy] is one for replacing a guard
// that you already have. [Transport.CheckURL] applies a policy to a URL when a
// user submits it, and [Transport.SetPolicy] replaces it while requests run.
//
// # Errors
//
// Use errors.Is with [ErrBlocked] to tell a refusal from a failure. Pass an
// error through [Redact] before you show it to whoever chose the URL, because
// net/http puts URLs and internal addresses in its errors.
//
// # Differences from net/http
//
// An allowed request is sent almost exactly as net/http would send it. The file
// docs/transport.md in this module lists every difference.
//
// # Compatibility
//
// Exported names and [Reason] codes keep working in every later release. The
// wording of messages and hints may change. So may the table of special
// addresses, which follows IANA's registries.
package safehttp
