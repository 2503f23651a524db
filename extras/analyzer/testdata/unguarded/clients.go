package unguarded

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/safehttp/safehttp"
)

func Literals(u string) {
	(&http.Client{}).Get(u)                                 // want `this http.Client has no guard, and the host is not a constant; set Transport: &safehttp.Transport{}, or pass`
	(&http.Client{Transport: &http.Transport{}}).Get(u)     // want `has no guard`
	(&http.Client{Transport: http.DefaultTransport}).Get(u) // want `has no guard`
	(&http.Client{Transport: nil}).Get(u)                   // want `has no guard`
	(&http.Client{Transport: guard.Base}).Get(u)            // want `has no guard`
	new(http.Client).Get(u)                                 // want `has no guard`
	(&http.Client{Transport: guard}).Get(u)
	(&http.Client{Transport: &safehttp.Transport{Base: &http.Transport{}}}).Get(u)
}

func Values(u string) {
	var zero http.Client // want `has no guard`
	zero.Get(u)
	value := http.Client{Timeout: time.Second} // want `has no guard`
	value.Get(u)

	var later http.Client
	later.Transport = guard
	later.Get(u)
}

var (
	shared      = &http.Client{} // want `the host at clients.go:\d+ is not a constant`
	sharedValue http.Client      // want `has no guard`
	onlyFixed   = &http.Client{}
	setInInit   = &http.Client{}
)

func init() { setInInit.Transport = guard }

func ReportedOnce(u string) {
	shared.Get(u)
	shared.Head(u)
	sharedValue.Get(u)
	onlyFixed.Get("https://api.example.com/" + u)
	setInInit.Get(u)
}

type Service struct {
	plain, guarded, fixed, wrapped *http.Client

	inline        http.Client // want `has no guard`
	inlineGuarded http.Client
}

func NewService() *Service {
	s := &Service{
		plain:         &http.Client{}, // want `has no guard`
		guarded:       &http.Client{Transport: guard},
		fixed:         &http.Client{},
		wrapped:       &http.Client{},
		inlineGuarded: http.Client{Transport: guard},
	}
	s.wrapped, _ = safehttp.Wrap(s.wrapped, safehttp.Policy{})
	return s
}

func (s *Service) Fetch(u string) {
	s.plain.Get(u)
	s.guarded.Get(u)
	s.fixed.Get("https://api.example.com/")
	s.wrapped.Get(u)
	s.inline.Get(u)
	s.inlineGuarded.Get(u)
}

func Wrapped(u string) {
	c, _ := safehttp.Wrap(&http.Client{Timeout: time.Second}, safehttp.Policy{})
	c.Get(u)
	d, _ := safehttp.Wrap(http.DefaultClient, safehttp.Policy{})
	d.Get(u)
	e, _ := safehttp.Wrap(baseClient(), safehttp.Policy{})
	e.Get(u)

	original := &http.Client{} // want `has no guard`
	safehttp.Wrap(original, safehttp.Policy{})
	original.Get(u)
}

func baseClient() *http.Client { return &http.Client{} }

func Parameter(c *http.Client, rt http.RoundTripper, u string) {
	c.Get(u)
	(&http.Client{Transport: rt}).Get(u)
}

func Returned() *http.Client { return &http.Client{} } // want `this http.Client has no guard; set Transport`

func ReturnedGuarded() *http.Client { return guard.Client() }

func get(c *http.Client, u string) { c.Get(u) }

func SharedHelper(u string) {
	get(&http.Client{}, u) // want `has no guard`
	get(&http.Client{}, "https://api.example.com/")
	get(guard.Client(), u)
}

func with(rt http.RoundTripper) *http.Client { return &http.Client{Transport: rt} }

func HelperTakesTransport(u string) {
	with(http.DefaultTransport).Get(u) // want `the client from unguarded.with has no guard`
	with(http.DefaultTransport).Get("https://api.example.com/")
	with(guard).Get(u)
}

func harden(c *http.Client) { c.Transport = guard }

func HelperSetsTransport(u string, option func(*http.Client)) {
	c := &http.Client{}
	harden(c)
	c.Get(u)

	d := &http.Client{}
	option(d)
	d.Get(u)
}

type doer interface {
	Do(*http.Request) (*http.Response, error)
}

func Interfaces(req *http.Request) {
	var plain doer = &http.Client{} // want `the host at`
	plain.Do(req)

	var fixed doer = &http.Client{}
	home, _ := http.NewRequest("GET", "https://api.example.com/", nil)
	fixed.Do(home)
}

func Containers(u string) {
	plain := map[string]*http.Client{"a": {}} // want `the host at`
	plain["a"].Get(u)

	for _, c := range []*http.Client{{}} {
		c.Get("https://api.example.com/")
	}
}

func Dialers(u string) {
	dialer := new(net.Dialer)
	anywhere := func(ctx context.Context, network, addr string) (net.Conn, error) {
		return dialer.DialContext(ctx, network, addr)
	}
	socket := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return dialer.DialContext(ctx, "unix", "/run/app.sock")
	}
	(&http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}}).Get(u) // want `has no guard`
	(&http.Client{Transport: &http.Transport{DialContext: anywhere}}).Get(u)           // want `has no guard`
	(&http.Client{Transport: &http.Transport{DialContext: socket}}).Get(u)
	(&http.Client{Transport: &http.Transport{DialContext: guard.DialContext}}).Get(u)
}
