package fetch

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/safehttp/safehttp"
)

// A config is a Tool's fields, checked. Header names in it are canonical.
type config struct {
	transport *safehttp.Transport
	policy    safehttp.Policy // with its defaults filled in
	fixed     http.Header
	secrets   []string // the names of the fixed headers that are secret
	httpsOnly bool
}

func (t *Tool) config() (*config, error) {
	t.once.Do(func() {
		if t.Transport == nil {
			t.err = missingTransport()
			return
		}
		t.frozen, t.err = t.compile(t.Transport)
	})
	return t.frozen, t.err
}

// compile checks t against the policy of source, which it freezes.
func (t *Tool) compile(source *safehttp.Transport) (*config, error) {
	policy, err := source.EffectivePolicy()
	if err != nil {
		return nil, err
	}
	if err := t.Transport.ValidateEnforcing(); err != nil {
		return nil, err
	}
	c := &config{transport: t.Transport, policy: policy, fixed: http.Header{}}
	for _, key := range slices.Sorted(maps.Keys(t.Header)) {
		if err := c.fix(http.CanonicalHeaderKey(key), t.Header[key]); err != nil {
			return nil, err
		}
	}
	if c.hasSecret() && policy.Allow == nil {
		return nil, configError("Tool.Header", "%s is a secret and would go to any host; set Policy.Allow", c.secrets[0])
	}
	c.httpsOnly = c.hasSecret() && t.Transport.Policy.Schemes == nil
	return c, nil
}

// fix adds a fixed header. Its errors quote nothing that could be a key.
func (c *config) fix(name string, values []string) error {
	const field = "Tool.Header"
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return configError(field, "a key is not a header name; write the name alone, with no colon or space")
	case isTransportHeader(name):
		return configError(field, "%s belongs to the transport; remove it", name)
	case c.isFixed(name):
		return configError(field, "%s is there twice, in different case; keep one", name)
	case len(values) == 0 || slices.ContainsFunc(values, isBlank):
		return configError(field, "%s has an empty value; set it or remove it", name)
	case slices.ContainsFunc(values, func(v string) bool { return !httpguts.ValidHeaderFieldValue(v) }):
		return configError(field, "the value of %s has a control character, such as a final newline; remove it", name)
	case !c.sends(name):
		return configError(field, "%s would never be sent; add it to Policy.RequestHeaders", name)
	}
	c.fixed[name] = slices.Clone(values)
	if !c.crossesOrigins(name) {
		c.secrets = append(c.secrets, name)
	}
	return nil
}

func (c *config) hasSecret() bool { return len(c.secrets) > 0 }

func (c *config) isFixed(name string) bool { return c.fixed[name] != nil }

func (c *config) crossesOrigins(name string) bool {
	return slices.Contains(c.policy.CrossOriginHeaders, name)
}

func (c *config) sends(name string) bool {
	return c.policy.RequestHeaders == nil || slices.Contains(c.policy.RequestHeaders, name)
}

// methods returns those that the caller may use.
func (c *config) methods() []string {
	return slices.DeleteFunc(slices.Clone(toolMethods), func(method string) bool {
		return c.policy.Methods != nil && !slices.Contains(c.policy.Methods, method) ||
			method == http.MethodPost && c.policy.Allow == nil
	})
}

// openHeaders returns what the caller of a tool with a secret may set.
func (c *config) openHeaders() []string {
	return slices.DeleteFunc(slices.Clone(c.policy.CrossOriginHeaders), func(name string) bool {
		return c.isFixed(name) || !c.sends(name)
	})
}

func isTransportHeader(name string) bool {
	switch name {
	case "Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Te", "Trailer":
		return true
	}
	return strings.HasPrefix(name, "Proxy-")
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }

func missingTransport() error {
	return configError("Tool.Transport", "it is nil; set it to a *safehttp.Transport")
}

func configError(field, format string, args ...any) error {
	return &safehttp.Error{Reason: safehttp.ReasonConfig, Message: "fetch: " + field + ": " + fmt.Sprintf(format, args...)}
}
