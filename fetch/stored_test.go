package fetch_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/safehttp/safehttp/fetch"
)

// Programs record requests and results. These samples are what the first
// release wrote, and every later release must read them whole.
const (
	storedRequest = `{"url":"https://api.example.com/v1/items","method":"POST","headers":{"content-type":"application/octet-stream"},` +
		`"max_bytes":2048,"timeout_s":1.5,"follow_redirects":true,"max_redirects":0,"body":{"_b64":"AP8="}}`
	storedTextRequest = `{"url":"https://api.example.com/","method":"POST","body":"café"}`
	storedResult      = `{"url":"https://other.example.com/","status":200,"headers":{"content-type":"text/plain; charset=latin1"},` +
		`"body":"café","encoding":"utf-8","body_bytes":4,"truncated":true,` +
		`"redirects":[{"from":"https://api.example.com/","to":"https://other.example.com/","status":302}],"duration_s":1.5}`
)

func wantStored[T any](t *testing.T, stored string, want T) {
	t.Helper()
	var got T
	if err := json.Unmarshal([]byte(stored), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s was read as %+v, %v; want %+v", stored, got, err, want)
	}
	if again := string(must(json.Marshal(got))(t)); again != stored {
		t.Errorf("%s was written back as %s", stored, again)
	}
}

func TestStoredFormats(t *testing.T) {
	wantStored(t, storedRequest, fetch.Request{
		URL: api + "/v1/items", Method: "POST", Headers: map[string]string{"content-type": "application/octet-stream"},
		Body: []byte{0, 0xff}, MaxBytes: 2048, TimeoutSeconds: 1.5, FollowRedirects: true, MaxRedirects: new(0),
	})
	wantStored(t, storedTextRequest, fetch.Request{URL: api + "/", Method: "POST", Body: []byte("café")})
	wantStored(t, storedResult, fetch.Result{
		URL: other + "/", Status: 200, Headers: map[string]string{"content-type": "text/plain; charset=latin1"},
		Body: "café", Encoding: "utf-8", BodyBytes: 4, Truncated: true,
		Redirects: []fetch.Redirect{{From: api + "/", To: other + "/", Status: 302}}, DurationSeconds: 1.5,
	})
}
