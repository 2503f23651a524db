package preview

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// These bound the JSON-LD that is parsed for one page. Parsed JSON takes many
// times its size in memory.
const (
	maxJSONLDBytes   = 512 << 10
	maxJSONLDScripts = 16
)

// A node is a JSON-LD object. Any of its values can be a string, a node or a
// list of those, which is why it is not a struct.
type node = map[string]any

// A graph is the top-level nodes of a page's JSON-LD scripts.
type graph struct {
	nodes         []node
	scripts, size int // how many scripts have been parsed, and their bytes
}

// parse adds a script. It reports false for one that is malformed or over the limits.
func (g *graph) parse(script []byte) bool {
	if g.scripts == maxJSONLDScripts || g.size+len(script) > maxJSONLDBytes {
		return false
	}
	g.scripts++
	g.size += len(script)
	// Pages wrap the JSON in comments or CDATA, and leave raw newlines in its strings.
	script = bytes.Replace(script, []byte("<![CDATA["), nil, 1)
	start := bytes.IndexAny(script, "{[")
	if start < 0 {
		return false
	}
	script = bytes.Map(func(r rune) rune { return max(r, ' ') }, script[start:])
	var value any
	if err := json.NewDecoder(bytes.NewReader(script)).Decode(&value); err != nil {
		return false
	}
	g.add(value)
	return true
}

func (g *graph) add(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			g.add(item)
		}
	case node:
		g.nodes = append(g.nodes, value)
		g.add(value["@graph"])
		g.add(value["mainEntity"])
	}
}

// report records what the graph says about the page. It replaces any earlier
// report, since a later script can hold a node that an earlier one refers to.
func (g *graph) report(f *findings) {
	f.forget(jsonLD)
	// An article or a product says more than the page that holds it.
	for _, n := range []node{g.find(isSubjectType), g.find(isPageType)} {
		headline, name := text(n["headline"]), text(n["name"])
		// Some wikis have a summary as the headline. The page's <title> tells which is which.
		if pageTitle := f.first(title, plainHTML); strings.HasPrefix(pageTitle, name) && !strings.Contains(pageTitle, headline) {
			f.add(title, jsonLD, name)
		}
		f.add(title, jsonLD, headline)
		f.add(title, jsonLD, name)
		f.add(description, jsonLD, text(n["description"]))
		f.add(author, jsonLD, strings.Join(g.values(n["author"], "name"), ", "))
		for _, link := range g.values(n["image"], "url", "contentUrl") {
			f.add(image, jsonLD, link)
		}
		for _, link := range g.values(n["thumbnailUrl"], "url") {
			f.add(image, jsonLD, link)
		}
		for _, name := range g.values(n["publisher"], "name") {
			f.add(siteName, jsonLD, name)
		}
	}
	f.add(siteName, jsonLD, text(g.find(func(t string) bool { return t == "WebSite" })["name"]))
}

// find returns the first node that has a type for which match is true, or nil.
func (g *graph) find(match func(typeName string) bool) node {
	for _, n := range g.nodes {
		for _, t := range asList(n["@type"]) {
			name, _ := t.(string)
			// A type may be written as schema:Article or https://schema.org/Article.
			if match(name[strings.LastIndexAny(name, "/:")+1:]) {
				return n
			}
		}
	}
	return nil
}

// values returns the strings in a property's value. For a node, or a reference
// to one, it takes the first of keys that the node has.
func (g *graph) values(value any, keys ...string) []string {
	var found []string
	items := asList(value)
	for _, item := range items[:min(len(items), maxCandidates)] {
		s := text(item)
		if n, ok := item.(node); ok {
			s = cmp.Or(firstText(n, keys), firstText(g.byID(n["@id"]), keys))
		}
		if s != "" {
			found = append(found, s)
		}
	}
	return found
}

func (g *graph) byID(value any) node {
	id, ok := value.(string)
	if i := slices.IndexFunc(g.nodes, func(n node) bool { return n["@id"] == id }); ok && i >= 0 {
		return g.nodes[i]
	}
	return nil
}

func firstText(n node, keys []string) string {
	for _, key := range keys {
		if s := text(n[key]); s != "" {
			return s
		}
	}
	return ""
}

// text returns the first string in a value.
func text(value any) string {
	if list, ok := value.([]any); ok && len(list) > 0 {
		value = list[0]
	}
	if n, ok := value.(node); ok {
		value = n["@value"]
	}
	s, _ := value.(string)
	return unescapeAgain(s)
}

func asList(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}

// isSubjectType reports whether a schema.org type is something that a page can
// be about. Most pages also describe their publisher and their breadcrumbs.
func isSubjectType(name string) bool {
	for _, suffix := range []string{"Article", "Posting", "Event", "Episode", "Application"} {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	switch name {
	case "APIReference", "AudioObject", "Book", "Course", "CreativeWork", "Dataset", "HowTo", "Movie", "MusicAlbum",
		"MusicRecording", "Product", "ProductGroup", "Recipe", "Report", "Review", "TVSeries", "VideoGame", "VideoObject":
		return true
	}
	return false
}

func isPageType(name string) bool { return strings.HasSuffix(name, "Page") }
