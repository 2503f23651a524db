package across

import (
	"cmp"
	"net/http"
	"net/url"

	"example.test/helper"
	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/egress"
)

func Overwritten(u string) {
	c := &http.Client{}
	helper.GuardInPlace(c)
	c.Get(u)

	guarded, _ := safehttp.NewClient(safehttp.Policy{})
	*guarded = *http.DefaultClient // want `removed`
}

func Fallbacks(c *http.Client, u string) {
	safehttp.Wrap(cmp.Or(c, &http.Client{}), safehttp.Policy{})
	cmp.Or(c, &http.Client{}).Get(u) // want `unguarded`
}

func Proxies(guarded *egress.Server, other *url.URL, u string) {
	(&http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(guarded.URL())}}).Get(u)
	(&http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(other)}}).Get(u) // want `unguarded`
}
