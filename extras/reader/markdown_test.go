package reader_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/extras/reader"
)

const prose = "The council voted on Tuesday to rebuild the old bridge, which has been closed since the spring flood. "

func markdownOf(t *testing.T, body string, whole bool) string {
	t.Helper()
	r := newReader(t, safehttp.Policy{}, serve("text/html; charset=utf-8", body))
	return readAll(t, r, reader.Request{URL: site + "/a/b", MaxChars: 100_000, Whole: whole})
}

// inArticle puts content in a page that has a menu and a footer.
func inArticle(content string) string {
	paragraph := "<p>" + strings.Repeat(prose, 4) + "</p>"
	return `<title>The bridge</title><nav><a href=/home>Menu</a></nav><article>` + paragraph + content + paragraph + `</article><footer>Imprint</footer>`
}

func TestMarkdown(t *testing.T) {
	for _, tt := range []struct{ html, want string }{
		{"<h2>Install</h2><p>Run <code>a_b &lt;*x&gt;</code>, <b>not</b> <i>this</i>.</p>", "## Install\n\nRun `a_b <*x>`, **not** *this*."},
		{"<pre><code class=language-go>if a &lt; b {\n\t<span class=comment>// *why*</span>\n\n\n}</code></pre>", "```go\nif a < b {\n\t// *why*\n\n\n}\n```"},
		{"<pre>x = 1\n  <span class=comment># one</span></pre>", "```\nx = 1\n  # one\n```"},
		{"<ol start=3><li>three<ul><li>inner</ul><li>four</ol>", "3. three\n   \n   - inner\n4. four"},
		{"<p>snake_case, a &lt; b &amp;&amp; c, 2*3*4, [x](y)</p>", `snake_case, a < b && c, 2\*3\*4, [x]\(y)`},
		{"<p># no heading<br>- no list</p>", "\\# no heading  \n\\- no list"},
		{"<p>10<sup>5</sup>, 2<sup>n+1</sup>, H<sub>2</sub>O, 2<sup>3</sup>4, <del>$10</del> $5</p>", "10^5, 2^(n+1), H_2O, 2^3 4, ~~$10~~ $5"},
		{"<p>a\x1b[2J\x01b</p>", "a[2Jb"},

		{`<p>See <a href="../c d?q=a+b,c&amp;copy=1#x">this </a>and that, at some length.</p>`, "See [this](" + site + "/c%20d?q=a+b,c&copy=1#x) and that, at some length."},
		{`<p>See <a href="/sale-30%-off_(x)">a]</a> and that, at some length.</p>`, `See [a\]](` + site + "/sale-30%25-off_%28x%29) and that, at some length."},
		{`<p><a href="javascript:f()">Run</a> or else write to <a href="mailto:a@example.com">us</a> about it.</p>`, "Run or else write to [us](mailto:a@example.com) about it."},
		{`<p>A <img src=i.png alt="[map]"><img src=d.png alt=""> <img src="data:image/png;base64,AAAA" alt=chart> here.</p>`, `A ![\[map\]](` + site + "/a/i.png) chart here."},

		{"<table><tr><th>Plan<th>Seats<th>Price<tr><td>Free<td><td>0<tr><td>a|b<td><code>c|d</code></table>",
			"| Plan | Seats | Price |\n|---|---|---|\n| Free |  | 0 |\n| a\\|b | `c\\|d` |  |"},
		{"<table><tr><th colspan=2>A<th>B<tr><td rowspan=2>c<td>d<td>e<tr><td colspan=1>f<td>g</table>",
			"| A |  | B |\n|---|---|---|\n| c | d | e |\n|  | f | g |"},
		{"<table><tr><th>A<th>B<tr><td><ul><li>c<li>d</ul><td>e</table>", "| A | B |\n|---|---|\n| c<br>d | e |"},
		{"<table><tr><th>Code<td><pre>a | b</pre><td>x<td>y</table>", "Code\n\n```\na | b\n```\n\nx\n\ny"},
	} {
		if got := markdownOf(t, tt.html, true); got != tt.want {
			t.Errorf("%s\n got %q\nwant %q", tt.html, got, tt.want)
		}
		if got := markdownOf(t, inArticle(tt.html), false); !strings.Contains(got, "\n"+tt.want+"\n") || strings.Contains(got, "Menu") {
			t.Errorf("in an article, %s\n got %q\nwant %q", tt.html, strings.ReplaceAll(got, prose, ""), tt.want)
		}
	}
}

func TestWholePage(t *testing.T) {
	got := markdownOf(t, `<base href="https://cdn.example.com/x/"><script>no</script><style>no</style><svg><text>no</text></svg>`+inArticle(""), true)
	if !strings.HasPrefix(got, "[Menu](https://cdn.example.com/home)\n\nThe council") || !strings.HasSuffix(got, "\n\nImprint") {
		t.Errorf("got %q", got)
	}
}

func TestNoscript(t *testing.T) {
	if got := markdownOf(t, "<div id=app></div><noscript><h2>Post</h2></noscript>", false); got != "## Post" {
		t.Errorf("a page with no other text gave %q", got)
	}
	if got := markdownOf(t, inArticle(strings.Repeat(prose, 5)+strings.Repeat("<noscript><p>Enable scripts.</noscript>", 500)), true); strings.Contains(got, "Enable") {
		t.Errorf("an article gave %q", got)
	}
}

func TestIndexIsGivenWhole(t *testing.T) {
	const items = 12
	for name, item := range map[string]string{
		"links":        `<li><a href="/%d">A story about the old bridge and the flood</a>`,
		"teasers":      `<article><h2><a href="/%d">A story</a></h2><p>` + prose + prose + `</p></article>`,
		"cards":        `<a href="/%d"><h3>A story</h3></a><div><p>` + prose + `</p></div>`,
		"long teasers": `<div class=post><h2><a href="/%d">A story</a></h2><div class=entry><p>` + strings.Repeat(prose, 5) + `</p></div></div>`,
		"table":        `<table><tr><td>1.<td><a href="/%d">A story about the old bridge</a><td>3 points</table>`,
	} {
		var page strings.Builder
		page.WriteString(`<title>News</title><nav><a href=/home>Menu</a></nav><div class=intro><p>` + strings.Repeat(prose, 3) + `</p></div><main>`)
		for i := range items {
			fmt.Fprintf(&page, item, i)
		}
		if got := markdownOf(t, page.String(), false); strings.Count(got, "]("+site) != items+1 {
			t.Errorf("%s: got %d links, want %d", name, strings.Count(got, "]("+site), items+1)
		}
	}
}

func TestArticleWithTeasersIsNoIndex(t *testing.T) {
	related := "<aside>" + strings.Repeat(`<h3><a href=/more>Another story about the flood</a></h3>`, 30) + "</aside>"
	if got := markdownOf(t, inArticle("")+related, false); strings.Contains(got, "Another") || !strings.Contains(got, prose) {
		t.Errorf("got %q", got)
	}
}
