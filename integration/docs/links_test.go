package docs

import (
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestLinksResolve(t *testing.T) {
	names := markdownFiles(t)
	if !slices.Contains(names, "docs/errors.md") {
		t.Fatalf("the pages were not found: got %q", names)
	}
	for _, name := range names {
		for _, link := range brokenLinks(t, repo, name) {
			t.Errorf("%s: the link to %s does not resolve", name, link)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"main.go":   {},
		"docs/b.md": {Data: []byte("# The `gs://` links\n## Use\n## Use\n```sh\n# comment\n```\n")},
		"docs/a.md": {Data: []byte(`# Top
Good: [1](b.md) [2](b.md#the-gs-links) [3](b.md#use-1) [4](#top) [5](../main.go) [6](https://example.com/x)

Bad: [1](c.md) [2](b.md#top) [3](b.md#comment) [4](#use) ![5](../../main.go)
`)},
	}
	want := []string{"c.md", "b.md#top", "b.md#comment", "#use", "../../main.go"}
	if got := brokenLinks(t, files, "docs/a.md"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func markdownFiles(t *testing.T) (names []string) {
	t.Helper()
	err := fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (hidden || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if path.Ext(name) == ".md" {
			names = append(names, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func brokenLinks(t *testing.T, files fs.FS, name string) []string {
	t.Helper()
	return slices.DeleteFunc(readPage(t, files, name).links, func(link string) bool {
		return resolves(t, files, name, link)
	})
}

// resolves reports whether a link on the page from leads to a file and, if it
// has an anchor, to a heading. Links to other sites are not followed.
func resolves(t *testing.T, files fs.FS, from, link string) bool {
	t.Helper()
	u, err := url.Parse(link)
	if err != nil {
		return false
	}
	if u.IsAbs() {
		return true
	}
	target := from
	if u.Path != "" {
		target = path.Join(path.Dir(from), u.Path)
	}
	if _, err := fs.Stat(files, target); err != nil {
		return false
	}
	return u.Fragment == "" || slices.Contains(readPage(t, files, target).anchors, u.Fragment)
}
