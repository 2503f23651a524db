package hosts

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"path"

	"github.com/go-resty/resty/v2"
)

const origin = "https://api.example.com"

func OtherFormats(s string) {
	http.Get(origin + path.Join("/users", s))
	http.Get(origin + path.Join(s, "/users")) // want `unguarded`
	http.Get(path.Join("/", s) + s)           // want `unguarded`
	http.Get(fmt.Sprint(origin, "/", s))
	http.Get(fmt.Sprint(origin, s)) // want `unguarded`
	http.Get(fmt.Sprintf("%[2]s/%[1]s", s, origin))
	http.Get(fmt.Sprintf("%[2]s/%[1]s", origin, s)) // want `unguarded`
	http.Get(cmp.Or(origin, "https://b.example"))
	http.Get(cmp.Or(s, origin)) // want `unguarded`
}

func LiteralReferences(s string) {
	base, _ := url.Parse(origin)
	http.Get(base.ResolveReference(&url.URL{Path: s}).String())
	http.Get(base.ResolveReference(&url.URL{Host: s}).String()) // want `unguarded`
}

func PathParams(s string) {
	resty.New().R().SetPathParam("id", s).Get(origin + "/{id}")
	resty.New().R().SetPathParam("host", s).Get("https://{host}/") // want `unguarded`
}
