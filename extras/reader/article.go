package reader

import (
	"log/slog"
	"strings"

	readability "codeberg.org/readeck/go-readability/v2"
	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
)

const (
	// minArticle is the least text, in bytes, that counts as an article. With
	// less, go-readability has only guessed.
	minArticle = 250
	// minTeasers is how many headings that link to other pages make an index.
	minTeasers = 4
	// maxTeaser is the most text, in bytes, that an index has for each of them.
	maxTeaser = 700
)

// findArticle returns a copy of the page's main content. It reports false if
// the page is not an article.
func findArticle(root *html.Node) (readability.Article, bool) {
	parser := readability.NewParser()
	parser.KeepClasses = true // They name the language of a code block.
	parser.Logger = slog.New(slog.DiscardHandler)
	// With no URL, the parser leaves links as they are.
	article, err := parser.ParseDocument(root, nil)
	if err != nil || article.Node == nil {
		return article, false
	}
	return article, !isIndex(root, article.Node)
}

// isIndex reports whether the content that go-readability chose shows that the
// page is a list of links or of teasers. On such a page it picks one part, and
// drops many of the links that the page is there for.
func isIndex(root, content *html.Node) bool {
	length := textLength(content)
	switch {
	case length < minArticle:
		return true
	case 2*linkLength(content) > length:
		return true
	}
	teasers := countTeasers(content)
	if teasers >= minTeasers && length < teasers*maxTeaser {
		return true
	}
	// It may have picked a single teaser, or the teasers without their headings.
	teasers = countTeasers(root)
	return teasers >= minTeasers && length < teasers*maxTeaser && !declaresArticle(root) && hasNoLongPassage(content)
}

// linkLength returns how much of the text below n is in links.
func linkLength(n *html.Node) int {
	length := 0
	for _, a := range findAll(n, "a") {
		if leavesPage(a) {
			length += textLength(a)
		}
	}
	return length
}

func leavesPage(a *html.Node) bool {
	href := dom.GetAttributeOr(a, "href", "")
	return href != "" && !strings.HasPrefix(href, "#")
}

// countTeasers counts the headings below n that are links to other pages.
func countTeasers(n *html.Node) int {
	count := 0
	for _, heading := range findAll(n, "h1", "h2", "h3", "h4") {
		if isInLink(heading) || 2*linkLength(heading) > textLength(heading) {
			count++
		}
	}
	return count
}

func isInLink(n *html.Node) bool {
	for ancestor := range n.Ancestors() {
		if ancestor.Data == "a" {
			return leavesPage(ancestor)
		}
	}
	return false
}

// declaresArticle reports whether the page's Open Graph data calls it an article.
func declaresArticle(root *html.Node) bool {
	for _, meta := range findAll(root, "meta") {
		if dom.GetAttributeOr(meta, "property", "") == "og:type" {
			return dom.GetAttributeOr(meta, "content", "") == "article"
		}
	}
	return false
}

// hasNoLongPassage reports whether no element has more text than a teaser in
// paragraphs of its own. An article's paragraphs are siblings.
func hasNoLongPassage(content *html.Node) bool {
	byParent := map[*html.Node]int{}
	for _, p := range findAll(content, "p", "pre") {
		byParent[p.Parent] += textLength(p)
		if byParent[p.Parent] > maxTeaser {
			return false
		}
	}
	return true
}
