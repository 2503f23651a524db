package main

import (
	"errors"
	"flag"
	"strconv"
	"time"

	"github.com/safehttp/safehttp"
)

var presets = map[string]func() safehttp.Policy{
	"default": func() safehttp.Policy { return safehttp.Policy{} },
	"webhook": safehttp.WebhookPolicy,
	"preview": safehttp.PreviewPolicy,
	"media":   safehttp.MediaPolicy,
	"agent":   func() safehttp.Policy { return safehttp.AgentPolicy() },
}

// policyFlags keeps each flag as an edit, so that -preset may stand anywhere
// and what no flag sets stays as the preset has it.
type policyFlags struct {
	preset string
	edits  []func(*safehttp.Policy)
}

func (f *policyFlags) build() safehttp.Policy {
	p := presets[f.preset]()
	for _, edit := range f.edits {
		edit(&p)
	}
	return p
}

// register defines a flag for each field of Policy that bears on a GET, named after it.
func (f *policyFlags) register(fs *flag.FlagSet) {
	type policy = safehttp.Policy

	f.preset = "default"
	fs.Func("preset", "start from this `policy`: default, webhook, preview, media or agent", func(s string) error {
		if presets[s] == nil {
			return errors.New("write default, webhook, preview, media or agent")
		}
		f.preset = s
		return nil
	})

	fs.Func("allow", "allow only these `entries`, such as example.com,*.example.org/v1",
		listField(f, parseEntry, func(p *policy) *[]string { return &p.Allow }))
	fs.Func("deny", "refuse these `entries`, whatever else allows them",
		listField(f, parseEntry, func(p *policy) *[]string { return &p.Deny }))
	fs.Func("allow-private", "let these `entries` be non-public, such as db.internal,10.0.0.0/8,@loopback",
		listField(f, parseEntry, func(p *policy) *[]string { return &p.AllowPrivate }))
	fs.Func("schemes", "allow only these `schemes`: https, http or both",
		listField(f, parseEntry, func(p *policy) *[]string { return &p.Schemes }))
	fs.Func("ports", "allow only these `ports`, in place of all that browsers allow",
		listField(f, parsePort, func(p *policy) *[]int { return &p.Ports }))

	fs.BoolFunc("allow-userinfo", "let the first URL have a user name and password",
		field(f, strconv.ParseBool, func(p *policy) *bool { return &p.AllowUserinfo }))
	fs.BoolFunc("strict-urls", "refuse URLs that servers may read in different ways",
		field(f, strconv.ParseBool, func(p *policy) *bool { return &p.StrictURLs }))
	fs.BoolFunc("skip-blocked-answers", "drop refused DNS answers, and refuse a host only if none is left",
		field(f, strconv.ParseBool, func(p *policy) *bool { return &p.SkipBlockedAnswers }))
	fs.BoolFunc("allow-downgrade", "follow a redirect from https to http",
		field(f, strconv.ParseBool, func(p *policy) *bool { return &p.AllowDowngrade }))
	fs.Func("redirects", "the `mode` for redirects: follow, same-origin or never",
		field(f, parseRedirectMode, func(p *policy) *safehttp.RedirectMode { return &p.Redirects }))

	fs.Func("max-redirects", "follow at most this `number` of redirects",
		field(f, parseMaxRedirects, func(p *policy) *int { return &p.MaxRedirects }))
	fs.Func("timeout", "give each URL this `time`, such as 10s, or none",
		field(f, parseTimeout, func(p *policy) *time.Duration { return &p.Timeout }))
	fs.Func("max-url-length", "refuse a URL above this `size`, such as 2048, or none",
		field(f, parseSize[int], func(p *policy) *int { return &p.MaxURLLength }))
	fs.Func("max-response-bytes", "fail on a body above this `size`, such as 100MiB, or none",
		field(f, parseSize[int64], func(p *policy) *int64 { return &p.MaxResponseBytes }))
	fs.Func("max-response-header-bytes", "fail on headers above this `size`, such as 64KiB, or none",
		field(f, parseSize[int64], func(p *policy) *int64 { return &p.MaxResponseHeaderBytes }))
	fs.Func("max-lookups", "keep at most this `number` of DNS lookups in flight, or none",
		field(f, parseCount, func(p *policy) *int { return &p.MaxLookups }))
}

// field returns the function of a flag that sets one field.
func field[T any](f *policyFlags, parse func(string) (T, error), in func(*safehttp.Policy) *T) func(string) error {
	return func(s string) error {
		value, err := parse(s)
		if err == nil {
			f.edits = append(f.edits, func(p *safehttp.Policy) { *in(p) = value })
		}
		return err
	}
}

// listField is field for a list. Its uses add up, and replace the preset's list.
func listField[T any](f *policyFlags, parse func(string) (T, error), in func(*safehttp.Policy) *[]T) func(string) error {
	var all []T
	return field(f, func(s string) ([]T, error) {
		items, err := parseList(s, parse)
		all = append(all, items...)
		return all, err
	}, in)
}
