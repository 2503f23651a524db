package fetch_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/fetch"
)

func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc) //nolint:gosec // It is far below the largest int.
}

func manyMembers(size int) string {
	var b strings.Builder
	for i := 0; b.Len() < size; i++ {
		fmt.Fprintf(&b, `"%x":"",`, i)
	}
	return "{" + b.String() + `"z":""}`
}

func TestHugeJSONIsRefusedCheaply(t *testing.T) {
	for _, tt := range []struct {
		args, phrase string
		multiple     int // of the input, that may be allocated
	}{
		{`{"headers":` + manyMembers(12<<20) + `}`, "bytes of JSON", 0},
		{`{"headers":` + manyMembers(2<<20) + `}`, "headers must be at most", 8},
		{`{"body":` + manyMembers(2<<20) + `}`, "body must be", 8},
		{manyMembers(2 << 20), "no unknown keys", 0},
	} {
		data := []byte(tt.args)
		var err error
		cost := allocated(func() { err = new(fetch.Request).UnmarshalJSON(data) })
		wantError(t, err, safehttp.ErrBlocked, safehttp.ReasonInvalidArgument, tt.phrase)
		if cost > tt.multiple*len(data)+1<<20 {
			t.Errorf("%.20s: refusing %d bytes allocated %d", tt.args, len(data), cost)
		}
	}
}

func TestHugeRequestIsRefusedCheaply(t *testing.T) {
	headers := map[string]string{}
	for i := range 200_000 {
		headers[fmt.Sprint("h", i)] = ""
	}
	w := newWorld(t, hello)
	tool := w.tool(safehttp.Policy{})
	for reason, req := range map[safehttp.Reason]fetch.Request{
		safehttp.ReasonInvalidArgument: {URL: api, Headers: headers},
		safehttp.ReasonURLTooLong:      {URL: api + "/" + strings.Repeat("é", 8<<20)},
	} {
		var err error
		cost := allocated(func() { _, err = tool.Do(t.Context(), req) })
		wantError(t, err, safehttp.ErrBlocked, reason)
		if cost > 1<<20 {
			t.Errorf("%s: the refusal allocated %d bytes", reason, cost)
		}
	}
	w.wantNoTraffic(t)
}

func TestLargestRequestFitsInJSON(t *testing.T) {
	args := `{"url":"` + api + `","method":"POST","body":"` + strings.Repeat(`\u0000`, 1<<20) +
		`","headers":{"a":"` + strings.Repeat(`\u003c`, 64<<10-len("a: \r\n")) + `"}}`
	var req fetch.Request
	if err := req.UnmarshalJSON([]byte(args)); err != nil {
		t.Fatal(err)
	}
	must(newWorld(t, hello).tool(bothHosts()).Do(t.Context(), req))(t)
}
