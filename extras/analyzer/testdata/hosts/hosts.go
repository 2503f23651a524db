// Package hosts has the URLs whose host is a constant, each beside one whose host is not.
package hosts

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

const api = "https://api.example.com"

func Sums(rest string, port int) {
	http.Get(api)
	http.Get(api + "/" + rest)
	http.Get(api + "?q=" + rest)
	http.Get(api + rest)                          // want `unguarded`
	http.Get(api + ":" + rest + "/")              // want `unguarded`
	http.Get("https://" + rest + ".example.com/") // want `unguarded`
	http.Get("https:/" + rest)                    // want `unguarded`
	http.Get("https:///" + rest)                  // want `unguarded`
	http.Get(rest + api + "/")                    // want `unguarded`

	http.Get("http://localhost:" + strconv.Itoa(port) + "/" + rest)
	http.Get("http://10.0.0." + strconv.Itoa(port) + "/") // want `unguarded`

	http.Get(strings.TrimSuffix(api+"/", "/") + "/" + rest)
	http.Get(strings.TrimSuffix(api+"/", "/") + rest) // want `unguarded`
}

func Formats(rest string, id int) {
	http.Get(fmt.Sprintf("https://api.example.com/%s", rest))
	http.Get(fmt.Sprintf("%s/users/%05d", api, id))
	http.Get(fmt.Sprintf("http://localhost:%d/", id))
	http.Get(fmt.Sprintf("%s%s", api, rest))        // want `unguarded`
	http.Get(fmt.Sprintf("https://%s/", rest))      // want `unguarded`
	http.Get(fmt.Sprintf("%[2]s/%[1]s", api, rest)) // want `unguarded`
	http.Get(fmt.Sprintf(rest, api))                // want `unguarded`
}

func Strings(rest string) {
	http.Get(strings.Join([]string{api, rest}, "/"))
	http.Get(strings.Join([]string{api, rest}, "")) // want `unguarded`

	http.Get(strings.ReplaceAll(api+"/{id}", "{id}", rest))
	http.Get(strings.ReplaceAll("https://{id}.example.com/", "{id}", rest)) // want `unguarded`

	var fixed, open strings.Builder
	fixed.WriteString(api)
	fixed.WriteString("/")
	fixed.WriteString(rest)
	http.Get(fixed.String())
	open.WriteString(api)
	if rest == "" {
		open.WriteString("/")
	}
	open.WriteString(rest)
	http.Get(open.String()) // want `unguarded`
}

func Branches(rest string, parts []string) {
	fixed, open := api+"/a", api+"/a"
	if rest != "" {
		fixed, open = api+"/b", rest
	}
	http.Get(fixed)
	http.Get(open) // want `unguarded`

	path, host := api+"/", api
	for _, part := range parts {
		path += part
		host += part
	}
	http.Get(path)
	http.Get(host) // want `unguarded`

	for _, u := range []string{api, api + "/b"} {
		http.Get(u)
	}
	for _, u := range append([]string{api}, parts...) {
		http.Get(u) // want `unguarded`
	}
}

func URLs(rest string) {
	http.Get((&url.URL{Scheme: "https", Host: "api.example.com", Path: rest}).String())
	http.Get((&url.URL{Scheme: "https", Host: rest}).String()) // want `unguarded`

	base, _ := url.Parse(api)
	base.RawQuery = rest
	http.Get(base.String())
	http.Get(base.JoinPath(rest).String())
	joined, _ := url.JoinPath(api, rest)
	http.Get(joined)

	relative, _ := base.Parse("users/" + rest)
	http.Get(relative.String())
	rooted, _ := base.Parse("/" + rest)
	http.Get(rooted.String()) // want `unguarded`

	moved, _ := url.Parse(api)
	moved.Host = rest
	http.Get(moved.String()) // want `unguarded`

	pinned, _ := url.Parse(rest)
	pinned.Host = "api.example.com"
	http.Get(pinned.String())

	defaulted, _ := url.Parse(rest)
	if defaulted.Host == "" {
		defaulted.Host = "api.example.com"
	}
	http.Get(defaulted.String()) // want `unguarded`
}

func Requests(ctx context.Context, rest string) {
	fixed, _ := http.NewRequestWithContext(ctx, "GET", api+"/"+rest, nil)
	fixed.URL.RawQuery = rest
	http.DefaultClient.Do(fixed.WithContext(ctx))

	open, _ := http.NewRequest("GET", rest, nil)
	http.DefaultClient.Do(open) // want `unguarded`

	moved, _ := http.NewRequest("GET", api, nil)
	moved.URL.Host = rest
	http.DefaultClient.Do(moved) // want `unguarded`

	replaced, _ := http.NewRequest("GET", api, nil)
	replaced.URL, _ = url.Parse(rest)
	http.DefaultClient.Do(replaced) // want `unguarded`
}

var (
	neverSet = api
	fromFlag = api
	fromUser = api
)

func Variables(rest string) {
	flag.StringVar(&fromFlag, "api", api, "")
	http.Get(neverSet + "/")
	http.Get(fromFlag + "/") // want `unguarded`
	http.Get(fromUser + "/") // want `unguarded`
	fromUser = rest
}

type Client struct {
	base, mirror string
	Exported     string
}

func NewClient(mirror string) *Client { return &Client{base: api, mirror: mirror, Exported: api} }

func (c *Client) Fields(rest string) {
	http.Get(c.base + "/" + rest)
	http.Get(c.mirror + "/" + rest)   // want `unguarded`
	http.Get(c.Exported + "/" + rest) // want `unguarded`
}

func Decoded(data []byte) {
	type config struct{ URL string }
	type constant struct{ URL string }
	local, decoded := constant{URL: api}, config{URL: api}
	json.Unmarshal(data, &decoded)
	http.Get(local.URL)
	http.Get(decoded.URL) // want `unguarded`

	var nested struct{ Hook config }
	nested.Hook.URL = api
	json.Unmarshal(data, &nested)
	http.Get(nested.Hook.URL) // want `unguarded`

	list := []string{api}
	json.Unmarshal(data, &list)
	http.Get(list[0]) // want `unguarded`

	table := map[string]string{"home": api}
	fill(table, string(data))
	http.Get(table["home"]) // want `unguarded`
}

func fill(table map[string]string, value string) { table["home"] = value }

func join(base, path string) string { return base + "/" + path }

func getFixed(u string) { http.Get(u) }

func getOpen(u string) { http.Get(u) } // want `unguarded`

func GetExported(u string) { http.Get(u) } // want `unguarded`

func getAsValue(u string) { http.Get(u) } // want `unguarded`

var Hook = getAsValue

func Helpers(rest string) {
	http.Get(join(api, rest))
	http.Get(join(rest, "a")) // want `unguarded`
	getFixed(api)
	getFixed(join(api, rest))
	getOpen(api)
	getOpen(rest)
	GetExported(api)
	getAsValue(api)
}
