package safehttp

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// check applies every rule that needs no network, so a name that it refuses is never looked up.
func (h *hop) check() (err error) {
	req := h.req
	prev, linked := linkTo(req)
	h.chain = h.chainAfter(prev)
	if h.target, err = parseTarget(req.URL); err != nil {
		return err
	}
	if !linked {
		return brokenChain()
	}
	if err := h.checkRedirect(prev); err != nil {
		return err
	}
	if err := h.checkURL(&h.verdict, req.URL, &h.target); err != nil {
		return err
	}
	h.host = h.target.authority
	if hasCustomHost(req) && !h.chain.left {
		if h.host, err = h.checkHostHeader(&h.verdict, req.Host, &h.target); err != nil {
			return err
		}
	}
	return cmp.Or(h.checkMethod(), h.checkUpgrade(), h.checkRequestSize())
}

func hasCustomHost(req *http.Request) bool { return req.Host != "" && req.Host != req.URL.Host }

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

func (h *hop) method() string { return cmp.Or(h.req.Method, http.MethodGet) }

func (h *hop) checkMethod() error {
	method := h.method()
	allowed := slices.Contains(h.Methods, method)
	if h.Methods == nil {
		// Some servers ignore the case of a method.
		allowed = !strings.EqualFold(method, http.MethodConnect) && !strings.EqualFold(method, http.MethodTrace)
	}
	if !allowed {
		return refusal(ReasonMethod, "the method is not allowed", fmt.Sprintf("list %q in Policy.Methods", method))
	}
	return nil
}

func (h *hop) checkUpgrade() error {
	for key, values := range h.req.Header {
		if !strings.EqualFold(key, "Upgrade") || len(values) == 0 {
			continue
		}
		// After an upgrade to h2c, further requests would go unchecked.
		if !isWebSocket(values) {
			return refusal(ReasonUpgrade, "an upgrade to that protocol is not allowed", "")
		}
		if !h.AllowUpgrade {
			return refusal(ReasonUpgrade, "WebSockets are not allowed", "set Policy.AllowUpgrade")
		}
		h.upgrade = true
	}
	return nil
}

func isWebSocket(upgrade []string) bool {
	return len(upgrade) == 1 && strings.EqualFold(upgrade[0], "websocket")
}
