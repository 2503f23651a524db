package analyzer

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A template is the start of a string, with a placeholder for each part that
// is not constant. The placeholders are characters from Unicode's private use area.
type template string

const (
	anything   template = "\uE000"
	digits     template = "\uE001"
	firstParam          = '\uE010' // and the characters after it, for the later parameters
	lastParam           = '\uE0FF'

	// maxTemplate bounds a template's bytes, and maxTemplates the ways to write one value.
	maxTemplate  = 300
	maxTemplates = 32
)

var (
	// fixedHost matches a URL whose host nothing later can change. Until a '/', '?'
	// or '#' ends the host, ".evil.example" or "@evil.example" could follow it.
	fixedHost = regexp.MustCompile(`^[^/?#\x{E000}-\x{E0FF}]*//([^/?#\x{E000}-\x{E0FF}]+?)(:\x{E001})?([/?#]|$)`)
	// relativePath matches a reference that keeps the host of its base. "/" + rest does not, as it can be "//host".
	relativePath = regexp.MustCompile(`^(/[^/\\\x{E000}-\x{E0FF}]|[^:/\x{E000}-\x{E0FF}]+/|[?#])`)
)

func paramTemplate(index int) template {
	if index > lastParam-firstParam {
		return anything
	}
	return template(firstParam + rune(index)) //nolint:gosec // The index is checked above.
}

func isPlaceholder(r rune) bool { return '\uE000' <= r && r <= lastParam }

// plus returns t followed by u.
func (t template) plus(u template) template {
	if strings.HasSuffix(string(t), string(anything)) {
		return t
	}
	joined := t + u
	if len(joined) > maxTemplate {
		return template(strings.ToValidUTF8(string(joined[:maxTemplate]), "")) + anything
	}
	return joined
}

// hasFixedHost reports whether no input can choose the host that t names.
func (t template) hasFixedHost() bool {
	return !strings.ContainsFunc(string(t), isPlaceholder) || fixedHost.MatchString(string(t)) || t.isRelative()
}

func (t template) isRelative() bool { return relativePath.MatchString(string(t)) }

// host returns the host of t, if it is fixed.
func (t template) host() template {
	if match := fixedHost.FindStringSubmatch(string(t)); match != nil {
		return template(match[1])
	}
	return anything
}

// withArgs replaces each parameter's placeholder with what arg returns for it.
func (t template) withArgs(arg func(index int) []template) []template {
	at := strings.IndexFunc(string(t), func(r rune) bool { return firstParam <= r && r <= lastParam })
	if at < 0 {
		return []template{t}
	}
	r, size := utf8.DecodeRuneInString(string(t[at:]))
	return concat([]template{t[:at]}, arg(int(r-firstParam)), t[at+size:].withArgs(arg))
}

// concat returns every way to join one template from each part.
func concat(parts ...[]template) []template {
	joined := []template{""}
	for _, part := range parts {
		if len(joined)*len(part) > maxTemplates {
			part = []template{anything}
		}
		var longer []template
		for _, start := range joined {
			for _, end := range part {
				longer = union(longer, []template{start.plus(end)})
			}
		}
		joined = longer
	}
	return joined
}

func allFixed(templates []template) bool {
	for _, t := range templates {
		if !t.hasFixedHost() {
			return false
		}
	}
	return true
}

// allRooted reports whether every template starts with a slash.
func allRooted(templates []template) bool {
	return !slices.ContainsFunc(templates, func(t template) bool { return !strings.HasPrefix(string(t), "/") })
}

// withPathParams returns the URLs as resty fills them in, with any text for a {name}.
func withPathParams(urls []template) []template {
	var all []template
	for _, t := range urls {
		if start, _, found := strings.Cut(string(t), "{"); found && strings.Contains(start, "//") {
			t = template(start).plus(anything)
		}
		all = union(all, []template{t})
	}
	return all
}

// resolve returns the URLs that the references name, as seen from the bases.
func resolve(bases, references []template) []template {
	var all []template
	for _, reference := range references {
		if reference.isRelative() {
			all = union(all, concat(bases, []template{"/" + anything}))
		} else {
			all = union(all, []template{reference})
		}
	}
	return all
}

func hosts(urls []template) []template {
	var all []template
	for _, t := range urls {
		all = union(all, []template{t.host()})
	}
	return all
}

// trimSlashes returns the templates as a trim may leave them: without the '/' that ends the host.
func trimSlashes(urls []template) []template {
	var all []template
	for _, t := range urls {
		all = union(all, []template{template(strings.TrimRight(string(t), "/"))})
	}
	return all
}

// replaceInPath returns the URLs after some text in them is replaced. A host
// stays fixed if that text is a constant that first matches after it.
func replaceInPath(urls, olds []template) []template {
	var all []template
	for _, t := range urls {
		start := fixedHost.FindString(string(t))
		matchesEarly := func(old template) bool {
			return strings.ContainsFunc(string(old), isPlaceholder) || strings.Index(string(t), string(old)) < len(start)
		}
		if start == "" || slices.ContainsFunc(olds, matchesEarly) {
			return []template{anything}
		}
		all = union(all, []template{template(start).plus(anything)})
	}
	return all
}
