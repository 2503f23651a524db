package language

import "net/http"

type layer struct{ next http.RoundTripper }

func (l *layer) RoundTrip(r *http.Request) (*http.Response, error) { return l.next.RoundTrip(r) }

// AnyOrder has more paths through its layers and requests than could ever be followed.
func AnyOrder(t http.RoundTripper, r *http.Request, kinds []int) {
	for _, kind := range kinds {
		switch kind {
		case 0:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 1:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 2:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 3:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 4:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 5:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 6:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 7:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 8:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 9:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 10:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 11:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 12:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 13:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 14:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 15:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 16:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 17:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 18:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		case 19:
			t, r = &layer{t}, &http.Request{URL: r.URL}
		}
	}
	(&http.Client{Transport: t}).Do(r)
}
