package fetch

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/safehttp/safehttp"
)

// A Page is the readable text of a response.
type Page struct {
	// URL and Status are those of the hop that answered.
	URL    string `json:"url"`
	Status int    `json:"status"`
	// Title is that of an HTML page, cut at 500 characters.
	Title string `json:"title"`
	// Text has, for HTML, a line for each block and single spaces between words.
	Text string `json:"text"`
	// Truncated means that the text was cut, or that the body was not read to its end.
	Truncated bool `json:"truncated"`
}

const (
	maxPageChars = 20_000
	maxPageBytes = 16 << 20
	pageTimeout  = 30 * time.Second

	// maxPageGrowth bounds what decoding may add to a page, which a wrong label
	// can treble. An honest page that grows so much has filled maxPageChars long before.
	maxPageGrowth = 512 << 10
	// maxCharBytes is the most that a character takes, with an escape of ISO-2022-JP before it.
	maxCharBytes = 6
)

func (c *config) page(ctx context.Context, url string, maxChars int) (*Page, error) {
	if maxChars < 0 {
		return nil, badArgument("the number of characters must be from 1 to %d, or 0 for the most", maxPageChars)
	}
	if maxChars == 0 || maxChars > maxPageChars {
		maxChars = maxPageChars
	}
	ctx, cancel := context.WithTimeout(ctx, lower(pageTimeout, c.policy.Timeout))
	defer cancel()

	resp, _, err := c.send(ctx, c.get(url))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	label, limit := labelOf(resp.Header), maxPageBytes
	switch label.kind {
	case binary:
		return nil, notText()
	case plain:
		limit = maxCharBytes*maxChars + sniffLength
	}
	raw, truncated, err := readBody(ctx, resp, int64(limit))
	if err != nil {
		return nil, err
	}

	page := &Page{URL: show(resp.Request.URL), Status: resp.StatusCode}
	if err := page.fill(ctx, identify(label, raw, truncated), maxChars); err != nil {
		return nil, err
	}
	return page, nil
}

func (p *Page) fill(ctx context.Context, body content, maxChars int) error {
	if body.kind == binary {
		return notText()
	}
	doc, complete := body.decode(len(body.data) + maxPageGrowth)
	p.Truncated = body.cut || !complete
	if body.kind == plain {
		text := firstChars(doc, maxChars)
		p.Text, p.Truncated = string(text), p.Truncated || len(text) < len(doc)
		return nil
	}
	r := reader{title: prose{maxChars: maxTitleChars}, text: prose{maxChars: maxChars}}
	if err := r.read(ctx, doc, body.kind == xhtmlPage); err != nil {
		return err
	}
	p.Title, p.Text, p.Truncated = r.title.String(), r.text.String(), p.Truncated || r.text.overflowed
	return nil
}

func firstChars(text []byte, n int) []byte {
	end := 0
	for ; n > 0 && end < len(text); n-- {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end]
}

// lower returns the lower of the tool's limit and the policy's, which may be NoLimit.
func lower[T ~int | ~int64](own, policy T) T {
	if policy == safehttp.NoLimit {
		return own
	}
	return min(own, policy)
}

func notText() error {
	return &safehttp.Error{Reason: safehttp.ReasonContentType, Message: "the response is binary, not HTML or text"}
}
