package media

import (
	"net/http"
	"slices"
	"strings"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/internal/fault"
)

// A config is a Downloader's fields, validated and with the defaults filled in.
type config struct {
	transport    *safehttp.Transport
	types        typeList
	buckets      bucketList
	maxBytes     int64
	maxURLLength int
}

// validatePolicy refuses a policy under which no file could be downloaded, or
// its type could not be checked.
func validatePolicy(p *safehttp.Policy) error {
	if !allows(p.Methods, http.MethodGet) {
		return fault.Config("media", "Policy.Methods", "a download needs GET; list it")
	}
	if !allows(p.ResponseHeaders, "Content-Type") || !allows(p.ResponseHeaders, "Content-Encoding") {
		return fault.Config("media", "Policy.ResponseHeaders", "a file is judged by Content-Type and Content-Encoding; list both")
	}
	return nil
}

// allows reports whether a policy's list has name. A nil list allows every name.
func allows(list []string, name string) bool {
	return list == nil || slices.ContainsFunc(list, func(entry string) bool {
		return strings.EqualFold(strings.TrimSpace(entry), name)
	})
}
