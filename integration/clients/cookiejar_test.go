package clients

import (
	"net/http"
	"net/http/cookiejar"
	"testing"

	"github.com/safehttp/safehttp"
)

const cookieAfterRedirect = "https://api.test/?to=https://other.test/?echo=Cookie"

// cookieSite is site, with a cookie that names the host.
var cookieSite = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Set-Cookie", "from="+r.Host)
	site(w, r)
})

// withJar gives client a jar, and visits both public hosts to fill it.
func withJar(t *testing.T, client *http.Client) *http.Client {
	jar, err := cookiejar.New(nil)
	must(t, err)
	client.Jar = jar
	wantBody(t, client, "https://api.test/", "hello")
	wantBody(t, client, "https://other.test/", "hello")
	return client
}

func TestCookieJar(t *testing.T) {
	client := withJar(t, newNetwork(t, cookieSite).Transport(safehttp.Policy{}).Client())

	wantBody(t, client, "https://api.test/?echo=Cookie", "from=api.test")
	wantBody(t, client, cookieAfterRedirect, "from=other.test")
	wantInwardRefused(t, client)
}

func TestCookieJarNeedsCheckRedirect(t *testing.T) {
	client := withJar(t, &http.Client{Transport: newNetwork(t, cookieSite).Transport(safehttp.Policy{})})

	wantBody(t, client, "https://other.test/?echo=Cookie", "from=other.test")
	wantBody(t, client, cookieAfterRedirect, "")
}

func TestCookieJarNeedsSetCookie(t *testing.T) {
	n := newNetwork(t, cookieSite)
	for header, want := range map[string]string{"Content-Type": "", "Set-Cookie": "from=api.test"} {
		client := withJar(t, n.Transport(safehttp.Policy{ResponseHeaders: []string{header}}).Client())
		wantBody(t, client, "https://api.test/?echo=Cookie", want)
	}
}
