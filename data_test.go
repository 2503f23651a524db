package safehttp_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	. "github.com/safehttp/safehttp"
)

// outsideData reads a file that is not part of the project. See CONTRIBUTING.md.
func outsideData(t *testing.T, name string) []byte {
	t.Helper()
	path := filepath.Join(cmp.Or(os.Getenv("SAFEHTTP_DATA"), "../shared/data"), name)
	data, err := os.ReadFile(path) //nolint:gosec // The developer chooses the folder.
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("outside data is absent: %s", path)
	}
	wantReason(t, err, allowed)
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

func lastAddr(p netip.Prefix) netip.Addr {
	b := p.Addr().AsSlice()
	for i := p.Bits(); i < len(b)*8; i++ {
		b[i/8] |= 0x80 >> (i % 8)
	}
	addr, _ := netip.AddrFromSlice(b)
	return addr
}

func TestIANARegistries(t *testing.T) {
	var blocks []netip.Prefix
	for _, name := range (list{"iana-ipv4.csv", "iana-ipv6.csv"}) {
		rows, err := csv.NewReader(bytes.NewReader(outsideData(t, name))).ReadAll()
		wantReason(t, err, allowed)
		for _, row := range rows[1:] {
			for _, block := range regexp.MustCompile(`[0-9a-f:.]+/\d+`).FindAllString(row[0], -1) {
				blocks = append(blocks, netip.MustParsePrefix(block))
			}
		}
	}
	want(t, "the registries were read", len(blocks) >= 50, true)

	listed := append(slices.Clone(blocks), netip.MustParsePrefix("224.0.0.0/4"))
	for _, block := range blocks {
		for _, addr := range []netip.Addr{block.Addr(), lastAddr(block)} {
			want(t, addr.String()+" is public", IsPublic(addr), false)
			want(t, addr.String()+" is refused", errors.Is(new(Transport).CheckURL("http://"+netip.AddrPortFrom(addr, 80).String()), ErrBlocked), true)
		}
		// The table must be no wider than the registries either.
		for _, addr := range []netip.Addr{block.Addr().Prev(), lastAddr(block).Next()} {
			global := addr.Is4() || netip.MustParsePrefix("2000::/3").Contains(addr)
			want(t, addr.String()+" is public", IsPublic(addr), global && !slices.ContainsFunc(listed, func(p netip.Prefix) bool { return p.Contains(addr) }))
		}
	}
	t.Logf("%d blocks", len(blocks))
}

func TestBadPorts(t *testing.T) {
	var refused list
	tr := new(Transport)
	for port := 1; port <= 65535; port++ {
		if tr.CheckURL("http://a.example:"+strconv.Itoa(port)) != nil {
			refused = append(refused, strconv.Itoa(port))
		}
	}
	wantList(t, "refused ports", refused, strings.Fields(string(outsideData(t, "bad-ports.txt")))...)
}

func TestRealLinks(t *testing.T) {
	tr, passed, malformed := new(Transport), 0, 0
	for line := range strings.Lines(string(outsideData(t, "real-urls.txt"))) {
		link := strings.TrimSpace(line)
		if u, err := url.Parse(link); err != nil || u.Host == "" || strings.Contains(u.Host, `"`) {
			malformed++
			want(t, link, reasonOf(tr.CheckURL(link)), ReasonInvalidURL)
			continue
		}
		passed++
		want(t, link, reasonOf(tr.CheckURL(link)), allowed)
	}
	want(t, "nearly all are well-formed", passed > 47000 && malformed < 200, true)
	t.Logf("%d well-formed, %d malformed", passed, malformed)
}

type wptCase struct {
	Input          string
	Base, Output   *string
	Hostname, Port string
	Protocol       string
	Failure        bool
}

func wptCases(t *testing.T, name string) (cases []wptCase) {
	var items []json.RawMessage
	wantReason(t, json.Unmarshal(outsideData(t, name), &items), allowed)
	for _, item := range items {
		if c := (wptCase{}); item[0] == '{' { // The rest are comments.
			wantReason(t, json.Unmarshal(item, &c), allowed)
			cases = append(cases, c)
		}
	}
	return cases
}

// originOf returns where a guard that opens all it can would send a GET of
// rawURL, or "". If location is not nil, it follows a redirect to that.
func originOf(t *testing.T, rawURL string, location *string) (origin string) {
	inWorld(t, func(_ *testing.T, w *world) {
		tr := w.guard(Policy{AllowUserinfo: true, AllowDowngrade: true, AllowPrivate: list{"0.0.0.0/0", "::/0"}})
		tr.Resolver = resolverFunc(func(context.Context, string) ([]netip.Addr, error) { return addrs(pub4), nil })
		w.serve(pub4, func(rw http.ResponseWriter, _ *http.Request) {
			if location != nil && len(w.requests()) == 1 {
				rw.Header().Set("Location", *location)
				rw.WriteHeader(http.StatusFound)
			}
		})
		tr.OnDecision = func(_ context.Context, d Decision) {
			if d.Err == nil && (location == nil || d.Hop == 1) {
				origin = d.Origin
			}
		}
		get(tr.Client(), rawURL)
	})
	return origin
}

func browserOrigin(protocol, host, port string) string {
	if addr, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil && addr.Is4In6() {
		host = addr.Unmap().String()
	}
	return strings.TrimSuffix(protocol+"//"+strings.TrimSuffix(host, ".")+":"+port, ":")
}

func TestWPTURLs(t *testing.T) {
	cases, through := wptCases(t, "wpt-urltestdata.json"), 0
	for _, c := range cases {
		// Without a base, only an absolute URL gets through, and a base does not change that one's host.
		got := originOf(t, c.Input, nil)
		if c.Base != nil && !strings.ContainsFunc(c.Input, unicode.IsControl) { // No header can hold those.
			got = cmp.Or(originOf(t, *c.Base, &c.Input), got)
		}
		if got == "" {
			continue
		}
		through++
		want(t, strconv.Quote(c.Input)+" is rejected by browsers", c.Failure, false)
		want(t, strconv.Quote(c.Input), got, browserOrigin(c.Protocol, c.Hostname, c.Port))
	}
	want(t, "many get through", through > 100, true)
	t.Logf("%d cases, %d let through", len(cases), through)
}

func TestWPTHostNames(t *testing.T) {
	cases, through := wptCases(t, "wpt-toascii.json"), 0
	for _, c := range cases {
		if got := originOf(t, "https://"+c.Input+"/x", nil); got != "" {
			through++
			want(t, strconv.QuoteToASCII(c.Input), got, browserOrigin("https:", *cmp.Or(c.Output, new("(rejected)")), ""))
		}
	}
	want(t, "many get through", through > 40, true)
	t.Logf("%d cases, %d let through", len(cases), through)
}
