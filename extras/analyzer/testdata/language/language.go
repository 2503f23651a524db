// Package language has the constructs that are easy to get wrong in an analyzer.
package language

import (
	"fmt"
	"iter"
	"net/http"
	"sync"

	"github.com/safehttp/safehttp"
)

var guard = &safehttp.Transport{}

func identity[T any](v T) T { return v }

type box[T any] struct{ value T }

func (b *box[T]) get() T { return b.value }

func send[C interface {
	Get(string) (*http.Response, error)
}, S ~string](c C, u S) error {
	_, err := c.Get(string(u))
	return err
}

func first[S ~[]E, E any](s S) E { return s[0] }

func field[P ~*struct{ c *http.Client }](p P) *http.Client { return (*p).c }

func Generics(w http.ResponseWriter, u string) {
	identity(&http.Client{}).Get(u) // want `the host is not a constant`
	identity(&http.Client{}).Get(identity("https://api.example.com/"))
	(&box[*http.Client]{&http.Client{}}).get().Get(u)          // want `the host is not a constant`
	(&box[*http.Client]{guard.Client()}).get().Transport = nil // want `removed`
	send(&http.Client{}, u)                                    // want `the host at`
	fmt.Fprint(w, send(guard.Client(), u))                     // want `leak`
	first([]*http.Client{guard.Client()}).Get(u)
	field(&struct{ c *http.Client }{guard.Client()}).Get(u)
}

func Closures(urls iter.Seq[string]) {
	plain, fixed := &http.Client{}, &http.Client{} // want `the host at`
	for u := range urls {
		go func() {
			plain.Get(u)
			fixed.Get("https://api.example.com/" + u)
		}()
	}

	c := &http.Client{}
	c, _ = safehttp.Wrap(c, safehttp.Policy{})
	for u := range urls {
		c.Get(u)
	}

	method := (&http.Client{}).Get // want `unguarded`
	method(string(rune(len(fmt.Sprint(urls)))))
	(*http.Client).Get(&http.Client{}, "https://api.example.com/")
}

var lazy = sync.OnceValue(func() *http.Client { return &http.Client{} }) // want `unguarded`

type list struct {
	next   *list
	client *http.Client
	url    string
}

func (l *list) last() *list {
	if l.next == nil {
		return l
	}
	return l.next.last()
}

func grow(u string, n int) string {
	if n == 0 {
		return u
	}
	return grow(u+"x", n-1)
}

type ring struct{ next http.RoundTripper }

func (r *ring) RoundTrip(req *http.Request) (*http.Response, error) { return r.next.RoundTrip(req) }

func Cycles(l *list, u string) {
	l.next = &list{next: l, client: guard.Client(), url: u}
	l.last().client.Get(l.last().url)
	http.Get(grow("https://api.example.com/", 9))
	http.Get(l.last().url) // want `unguarded`

	r := &ring{guard}
	r.next = &ring{r}
	(&http.Client{Transport: r}).Get(u)
}

type embeds struct{ *http.Client }

func Embedded(u string) {
	embeds{&http.Client{}}.Get(u) // want `the host is not a constant`
	embeds{guard.Client()}.Get(u)
}

func _() { http.Get("https://api.example.com/") }

func _() { select {} }
