// Package helper is what package across imports.
package helper

import (
	"fmt"
	"net/http"

	"github.com/safehttp/safehttp"
)

var (
	API     = "https://api.example.com"
	Guarded = &http.Client{Transport: &safehttp.Transport{}}
	ForAPI  = &http.Client{}
)

func Ping() { ForAPI.Get(API) }

func Endpoint(base, path string) string { return base + "/" + path }

func NewGuarded() (*http.Client, error) { return safehttp.NewClient(safehttp.Policy{}) }

func NewTransport() http.RoundTripper { return &safehttp.Transport{} }

func NewPlain() *http.Client { return &http.Client{} } // want `unguarded`

//safehttp:trusted it is for the operator's own services
func NewInternal() *http.Client { return &http.Client{} }

func With(rt http.RoundTripper) *http.Client { return &http.Client{Transport: Layer(rt)} }

type layer struct{ next http.RoundTripper }

func (l *layer) RoundTrip(r *http.Request) (*http.Response, error) { return l.next.RoundTrip(r) }

func Layer(next http.RoundTripper) http.RoundTripper { return &layer{next} }

func Protect(c *http.Client) (*http.Client, error) { return safehttp.Wrap(c, safehttp.Policy{}) }

func Harden(c *http.Client) { c.Transport = NewTransport() }

func Tune(c *http.Client) { c.Transport = &http.Transport{MaxIdleConns: 1} }

func Trace(c *http.Client) { c.Transport = Layer(c.Transport) }

func Get(c *http.Client, u string) { c.Get(u) }

type SDK struct{ client *http.Client }

func NewSDK(c *http.Client) *SDK { return &SDK{c} }

func (s *SDK) User(id string) { s.client.Get(API + "/users/" + id) }

type Config struct {
	Endpoint   string
	HTTPClient *http.Client
}

type App struct{ Client *http.Client }

func NewApp() *App { return &App{Client: Guarded} }

func (a *App) Raw(u string) error {
	_, err := a.Client.Get(u)
	return err
}

func (a *App) Redacted(u string) error { return safehttp.Redact(a.Raw(u)) }

func Annotate(err error) error { return fmt.Errorf("app: %w", err) }

func Fail(w http.ResponseWriter, err error) { http.Error(w, err.Error(), 502) }

// GuardInPlace guards a client that others already hold.
func GuardInPlace(c *http.Client) {
	guarded, _ := safehttp.Wrap(c, safehttp.CompatPolicy())
	*c = *guarded
}
