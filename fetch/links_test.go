package fetch_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/fetch"
)

func echoTarget(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, r.RequestURI)
}

func TestPastedLinks(t *testing.T) {
	tool := newWorld(t, echoTarget).tool(safehttp.Policy{})
	for link, want := range map[string]string{
		api + "/sale-30%-off":    "/sale-30%25-off",
		" \t" + api + "/a?q=1\n": "/a?q=1",
		api + "/long\n/line":     "/long/line",
		api + "/o/a%2Fb c.png":   "/o/a%2Fb%20c.png",
		api + "/wiki/München":    "/wiki/M%C3%BCnchen",
		api + "/a#100%":          "/a",
		api + `\docs\a`:          "/docs/a",
	} {
		if r, err := tool.Get(t.Context(), link); err != nil || r.Body != want {
			t.Errorf("Get(%q) = %+v, %v; want a request for %s", link, r, err, want)
		}
		if p, err := tool.Text(t.Context(), link, 0); err != nil || p.Text != want {
			t.Errorf("Text(%q) = %+v, %v; want a request for %s", link, p, err, want)
		}
	}
}

func TestStrictURLsAreNotCleaned(t *testing.T) {
	w := newWorld(t, echoTarget)
	tool := w.tool(safehttp.AgentPolicy("api.example.com"))
	for _, path := range []string{"/wiki/München", "/a b", "/?q=é", "/sale-30%-off"} {
		for _, err := range eachCall(t, tool, api+path) {
			wantError(t, err, safehttp.ErrBlocked, safehttp.ReasonStrictURL)
			if !strings.Contains(path, "%") && !strings.Contains(err.Error(), "percent-encode") {
				t.Errorf("%s: the error %q does not say what to do", path, err)
			}
		}
	}
	wantError(t, errorOf(tool.Get(t.Context(), api+"/a/../b")), safehttp.ErrBlocked, safehttp.ReasonStrictURL)
	w.wantNoTraffic(t)

	for _, link := range []string{api + "/wiki#München und Umland", api + "/wiki#100%", " " + api + "/wiki\n"} {
		if r, err := tool.Get(t.Context(), link); err != nil || r.Body != "/wiki" {
			t.Errorf("Get(%q) = %+v, %v", link, r, err)
		}
	}
}

func TestResponseWithNoBodyIsNotTruncated(t *testing.T) {
	for _, tt := range []struct {
		method string
		status int
	}{{"GET", 304}, {"GET", 204}, {"HEAD", 200}} {
		tool := newWorld(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			w.WriteHeader(tt.status)
		}).tool(safehttp.Policy{})
		if r := must(tool.Do(t.Context(), fetch.Request{URL: api, Method: tt.method}))(t); r.Status != tt.status || r.Truncated {
			t.Errorf("%+v gave %+v", tt, r)
		}
	}
}
