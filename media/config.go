package media

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/safehttp/safehttp"
)

// defaultTransport is shared, so that a Downloader made for one call leaves no pool behind.
var defaultTransport = &safehttp.Transport{Policy: safehttp.MediaPolicy()}

// A config is a Downloader's fields, validated and with the defaults filled in.
type config struct {
	transport    *safehttp.Transport
	types        typeList
	buckets      []string
	maxBytes     int64
	maxURLLength int
}

// Validate returns the configuration error, if there is one, so that a program
// can fail at start-up. Its text is for the operator. Validate is not a use:
// the fields, and those of the Transport, can still be changed.
func (d *Downloader) Validate() error {
	_, err := d.compile(&d.transport().Policy)
	return err
}

func (d *Downloader) transport() *safehttp.Transport { return cmp.Or(d.Transport, defaultTransport) }

// freeze fixes the transport's fields before they are judged, so that what is validated is what runs.
func (d *Downloader) freeze() (*config, error) {
	policy, err := d.transport().EffectivePolicy()
	if err != nil {
		return nil, err
	}
	return d.compile(&policy)
}

func (d *Downloader) compile(p *safehttp.Policy) (*config, error) {
	types, typesErr := parseTypeList(d.ContentTypes)
	buckets, bucketsErr := parseBuckets(d.Buckets)
	if err := cmp.Or(d.transport().ValidateEnforcing(), validatePolicy(p), typesErr, bucketsErr); err != nil {
		return nil, err
	}
	if d.Concurrency < 0 {
		return nil, configError("Downloader.Concurrency", "write a positive number, or 0 for the default")
	}
	return &config{
		transport:    d.transport(),
		types:        types,
		buckets:      buckets,
		maxBytes:     p.MaxResponseBytes,
		maxURLLength: p.MaxURLLength,
	}, nil
}

// validatePolicy refuses a policy under which no file could be fetched, or judged.
func validatePolicy(p *safehttp.Policy) error {
	if !allows(p.Methods, http.MethodGet) {
		return configError("Policy.Methods", "a download needs GET; list it")
	}
	if !allows(p.ResponseHeaders, "Content-Type") || !allows(p.ResponseHeaders, "Content-Encoding") {
		return configError("Policy.ResponseHeaders", "a file is judged by Content-Type and Content-Encoding; list both")
	}
	return nil
}

// allows reports whether a policy's list, where nil means all, has name.
func allows(list []string, name string) bool {
	return list == nil || slices.ContainsFunc(list, func(entry string) bool {
		return strings.EqualFold(strings.TrimSpace(entry), name)
	})
}

func configError(field, mend string) *safehttp.Error {
	return &safehttp.Error{Reason: safehttp.ReasonConfig, Message: "media: " + field + ": " + mend, Hint: mend}
}

func entryError(field, entry, mend string) *safehttp.Error {
	e := configError(fmt.Sprintf("%s entry %q", field, entry), mend)
	e.Rule = entry
	return e
}
