package fetch

import (
	"net/http"
	"slices"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/internal/secret"
)

var (
	headerField = secret.Field{Package: "fetch", Name: "Tool.Header"}
	toolMethods = []string{http.MethodGet, http.MethodHead, http.MethodPost}
)

// A config is a checked copy of a Tool's fields. Header names in it are canonical.
type config struct {
	transport *safehttp.Transport
	policy    safehttp.Policy // with its defaults filled in
	fixed     *secret.Headers
}

func newConfig(transport *safehttp.Transport, policy safehttp.Policy, header http.Header) (*config, error) {
	if err := transport.ValidateEnforcing(); err != nil {
		return nil, err
	}
	fixed, err := secret.Check(headerField, header, &policy, transport.Policy.Schemes != nil)
	if err != nil {
		return nil, err
	}
	return &config{transport: transport, policy: policy, fixed: fixed}, nil
}

// methods returns the methods that the caller may use.
func (c *config) methods() []string {
	return slices.DeleteFunc(slices.Clone(toolMethods), func(method string) bool {
		if method == http.MethodPost && c.policy.Allow == nil {
			return true
		}
		return !onList(c.policy.Methods, method)
	})
}

// openHeaders returns the headers that the caller may set if the tool holds a secret.
func (c *config) openHeaders() []string {
	return slices.DeleteFunc(slices.Clone(c.policy.CrossOriginHeaders), func(name string) bool {
		return c.fixed.Has(name) || !onList(c.policy.RequestHeaders, name)
	})
}

// onList reports whether a list of a policy has item. A nil list has every item.
func onList(list []string, item string) bool { return list == nil || slices.Contains(list, item) }
