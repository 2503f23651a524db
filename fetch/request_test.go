package fetch_test

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/fetch"
)

const everyArgument = `{"url": "https://api.example.com/", "method": "pOsT", "headers": {"x-a": "b"}, "body": {"_b64": "AP8="},
	"max_bytes": 2048.0, "timeout_s": 1.5, "follow_redirects": true, "max_redirects": 0}`

func TestUnmarshal(t *testing.T) {
	for args, want := range map[string]fetch.Request{
		everyArgument: {
			URL: api + "/", Method: "pOsT", Headers: map[string]string{"x-a": "b"}, Body: []byte{0, 0xff},
			MaxBytes: 2048, TimeoutSeconds: 1.5, FollowRedirects: true, MaxRedirects: new(0),
		},
		`{"url": "u", "body": "AP8="}`: {URL: "u", Body: []byte("AP8=")},
		`{"url": "u", "method": null, "headers": null, "body": null, "max_bytes": null,
			"timeout_s": null, "follow_redirects": null, "max_redirects": null }`: {URL: "u"},
	} {
		got := fetch.Request{Method: "left over"}
		if err := json.Unmarshal([]byte(args), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v; want %+v", args, got, err, want)
		}
	}
}

// badArguments maps arguments to what the refusal must say.
var badArguments = map[string]string{
	`[]`:                                  "JSON object",
	`{}`:                                  "url is required",
	`{"url": 1}`:                          "url must be a string",
	`{"url": "a", "url": "b"}`:            "each key once",
	`{"URL": "a"}`:                        `"URL" is not an argument; use url,`,
	`{"verify": false}`:                   `"verify" is not an argument`,
	`{"method": "DELETE"}`:                "method must be GET, HEAD or POST",
	`{"method": "poſt"}`:                  "method must be GET, HEAD or POST",
	`{"headers": []}`:                     "headers must be an object of strings",
	`{"headers": {"a": 1}}`:               "headers must be an object of strings",
	`{"headers": {"a": null}}`:            "headers must be an object of strings",
	`{"headers": {"a b": "1"}}`:           "headers must have names",
	`{"headers": {"a": "1", "A": "2"}}`:   "A must be given once",
	`{"headers": {"a": "hello\r\nb: 2"}}`: "printable ASCII",
	`{"headers": {"a": "é"}}`:             "printable ASCII",
	`{"headers": {"a": "\t"}}`:            "printable ASCII",
	`{"body": "hello"}`:                   "body is allowed only with method POST",
	`{"body": 1}`:                         "body must be a string, or",
	`{"body": {"a": 1}}`:                  "body must be a string, or",
	`{"body": {"_b64": "!"}}`:             "body must be a string, or",
	`{"body": {"_b64": [1]}}`:             "body must be a string, or",
	`{"body": {"_b64": "", "a": 1}}`:      "body must be a string, or",
	`{"max_bytes": 0}`:                    "max_bytes must be a number from 1024 to 16777216",
	`{"max_bytes": 1023}`:                 "max_bytes must be a number from 1024 to 16777216",
	`{"max_bytes": 16777217}`:             "max_bytes must be a number from 1024 to 16777216",
	`{"max_bytes": "2048"}`:               "max_bytes must be a number from 1024 to 16777216",
	`{"max_bytes": 2048.5}`:               "max_bytes must be a whole number",
	`{"timeout_s": 0}`:                    "timeout_s must be a number from 1 to 120",
	`{"timeout_s": 120.1}`:                "timeout_s must be a number from 1 to 120",
	`{"timeout_s": 1e999}`:                "timeout_s must be a number from 1 to 120",
	`{"follow_redirects": "yes"}`:         "follow_redirects must be true or false",
	`{"max_redirects": -1}`:               "max_redirects must be a number from 0 to 5",
	`{"max_redirects": 6}`:                "max_redirects must be a number from 0 to 5",
}

func TestBadArguments(t *testing.T) {
	w := newWorld(t, hello)
	tool := w.tool(bothHosts())
	for args, phrase := range badArguments {
		t.Run(args, func(t *testing.T) {
			var req fetch.Request
			err := json.Unmarshal([]byte(args), &req)
			if err == nil {
				_, err = tool.Do(t.Context(), req)
			}
			wantError(t, err, safehttp.ErrBlocked, safehttp.ReasonInvalidArgument, phrase)
		})
	}
	for phrase, req := range map[string]fetch.Request{
		"max_bytes":                     {MaxBytes: -1},
		"timeout_s":                     {TimeoutSeconds: math.NaN()},
		"max_redirects":                 {MaxRedirects: new(6)},
		"body must be at most 1048576":  {Method: "POST", Body: make([]byte, 1<<20+1)},
		"headers must be at most 65536": {Headers: map[string]string{"A": strings.Repeat("a", 64<<10)}},
	} {
		req.URL = api
		wantError(t, errorOf(tool.Do(t.Context(), req)), safehttp.ErrBlocked, safehttp.ReasonInvalidArgument, phrase)
	}
	for _, malformed := range []string{``, `{"url": `, `{} {}`} {
		wantError(t, new(fetch.Request).UnmarshalJSON([]byte(malformed)), safehttp.ErrBlocked, safehttp.ReasonInvalidArgument)
	}
	w.wantNoTraffic(t)
}

func TestMethods(t *testing.T) {
	w := newWorld(t, hello)
	post := fetch.Request{URL: api, Method: "post", Body: []byte(strings.Repeat("a", 1<<20))}
	small := bothHosts()
	small.MaxRequestBytes = 10
	wantError(t, errorOf(w.tool(safehttp.Policy{}).Do(t.Context(), post)), safehttp.ErrBlocked, safehttp.ReasonMethod, "allowed: GET, HEAD")
	wantError(t, errorOf(w.tool(safehttp.AgentPolicy("api.example.com")).Do(t.Context(), post)), safehttp.ErrBlocked, safehttp.ReasonMethod, "allowed: GET")
	wantError(t, errorOf(w.tool(small).Do(t.Context(), post)), safehttp.ErrBlocked, safehttp.ReasonRequestTooLarge)
	w.wantNoTraffic(t)

	tool := w.tool(bothHosts())
	must(tool.Do(t.Context(), post))(t)
	must(tool.Do(t.Context(), fetch.Request{URL: api}))(t)
	if r := must(tool.Do(t.Context(), fetch.Request{URL: api, Method: "Head"}))(t); r.Body != "" || r.Truncated {
		t.Errorf("HEAD gave %+v", r)
	}
	got := w.requests()
	if got[0].method != "POST" || got[0].body != string(post.Body) || got[1].method != "GET" || got[2].method != "HEAD" {
		t.Errorf("sent %s with %d bytes, %s and %s", got[0].method, len(got[0].body), got[1].method, got[2].method)
	}
}

func TestSchemaMatchesRequest(t *testing.T) {
	var schema struct {
		Required             []string
		AdditionalProperties *bool
		Properties           map[string]struct{ Minimum, Maximum *float64 }
	}
	if err := json.Unmarshal(fetch.RequestSchema(), &schema); err != nil {
		t.Fatal(err)
	}
	var keys []string
	for field := range reflect.TypeFor[fetch.Request]().Fields() {
		keys = append(keys, strings.TrimSuffix(field.Tag.Get("json"), ",omitempty"))
	}
	slices.Sort(keys)
	if !slices.Equal(slices.Sorted(maps.Keys(schema.Properties)), keys) || !slices.Equal(schema.Required, []string{"url"}) || *schema.AdditionalProperties {
		t.Errorf("schema = %+v, want only the keys %v", schema, keys)
	}
	for name, p := range schema.Properties {
		if p.Minimum == nil {
			continue
		}
		for n, valid := range map[float64]bool{*p.Minimum - 1: false, *p.Minimum: true, *p.Maximum: true, *p.Maximum + 1: false} {
			args := must(json.Marshal(map[string]float64{name: n}))(t)
			if err := json.Unmarshal(args, new(fetch.Request)); (err == nil) != valid {
				t.Errorf("%s gave %v, against the schema", args, err)
			}
		}
	}
}

// FuzzArguments gives a model's arguments to a tool that holds a key.
func FuzzArguments(f *testing.F) {
	f.Add(everyArgument)
	f.Add(`{"url": "https://api.example.com/?to=https://other.example.com/", "follow_redirects": true, "headers": {"accept": "*/*"}}`)
	f.Add(`{"url": "https://u:p@api.example.com/", "method": "POST", "body": "x"}`)
	for args := range badArguments {
		f.Add(args)
	}
	f.Fuzz(func(t *testing.T, args string) {
		var req, again fetch.Request
		if err := req.UnmarshalJSON([]byte(args)); err != nil {
			if !errors.Is(err, safehttp.ErrBlocked) || len(err.Error()) > 512 {
				t.Fatalf("error = %q, want a short ErrBlocked", err)
			}
			return
		}
		if err := json.Unmarshal(must(json.Marshal(req))(t), &again); err != nil || !reflect.DeepEqual(req, again) {
			t.Fatalf("%+v came back as %+v, %v", req, again, err)
		}

		w := newWorld(t, hello)
		result, err := w.toolWithKey(bothHosts()).Do(t.Context(), req)
		shown := string(must(json.Marshal(result))(t))
		if err != nil {
			if _, ok := errors.AsType[*safehttp.Error](err); !ok {
				t.Fatalf("error = %#v, want a *safehttp.Error", err)
			}
			shown = err.Error()
		}
		if strings.Contains(shown, key) && !strings.Contains(args, key) {
			t.Errorf("the caller sees the key in %s", shown)
		}
		for _, host := range w.Lookups() {
			if !slices.Contains(bothHosts().Allow, strings.TrimSuffix(host, ".")) {
				t.Errorf("resolved %q", host)
			}
		}
		if sent := w.requests(); len(sent) > 0 {
			first := sent[0]
			if !slices.Equal(first.header["X-Api-Key"], []string{key}) || first.header["Authorization"] != nil ||
				!slices.Contains([]string{"GET", "HEAD", "POST"}, first.method) {
				t.Errorf("sent %+v", first)
			}
		}
	})
}
