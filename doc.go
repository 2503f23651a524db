// Package safehttp makes an [net/http.Client] safe to point at a URL that a
// stranger chose.
//
//	client := &http.Client{Transport: &safehttp.Transport{}}
//
// Whoever chooses the URL, runs the DNS zone and answers the request, a
// guarded client connects only to addresses that its [Policy] allows, hands no
// credential to another origin, and spends bounded time and memory. A request
// that the policy allows behaves as it does with plain net/http.
//
// Most programs call [NewClient] with a preset ([WebhookPolicy],
// [PreviewPolicy], [MediaPolicy] or [AgentPolicy]), or [Wrap] on a client that
// they already have. They check URLs on the way in with [Transport.CheckURL],
// tell a refusal from a failure with errors.Is and [ErrBlocked], and pass
// errors through [Redact] before showing them.
//
// The guard does not judge what an allowed host does with a request, or what
// its response says.
//
// # Compatibility
//
// Exported names and [Reason] codes keep working in every later release. The
// wording of messages and hints may change, and so may the address table, which
// follows IANA's registries.
package safehttp
