package bench

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"code.dny.dev/ssrf"

	"github.com/safehttp/safehttp"
)

// The addresses are public, which is the common case, and ssrf's cheapest: it
// allocates an error for any other. One in eight shares its first byte with a special block.
func BenchmarkIsPublic(b *testing.B) {
	var addrs [8]netip.Addr
	for i, s := range strings.Fields("93.184.216.34 8.8.8.8 151.101.1.69 13.107.42.14 52.94.236.248 104.16.132.229 140.82.112.3 172.217.14.206") {
		addrs[i] = netip.MustParseAddr(s)
	}
	guardian := ssrf.New()
	b.Run("v4/lib=ssrf", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if guardian.SafeAddr(addrs[i%len(addrs)]) != nil {
				b.Fatal("refused")
			}
		}
	})
	b.Run("v4/lib=safehttp", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if !safehttp.IsPublic(addrs[i%len(addrs)]) {
				b.Fatal("refused")
			}
		}
	})
}

// policyOf returns a policy of n entries, a tenth of them of each kind.
func policyOf(n int) safehttp.Policy {
	var p safehttp.Policy
	for i := range n / 10 {
		hi, lo := i>>8, i&0xff
		p.Allow = append(p.Allow,
			fmt.Sprintf("h%d.example", i), fmt.Sprintf("*.w%d.example", i), fmt.Sprintf("api.example/v%d/", i),
			fmt.Sprintf("https://api.example:%d", 20000+i), fmt.Sprintf("93.184.%d.%d", hi, lo))
		p.Deny = append(p.Deny,
			fmt.Sprintf("*.d%d.example", i), fmt.Sprintf("%d.%d.%d.0/%d", 11+i%2*90, hi, lo, 24+i%9), fmt.Sprintf("2600:%x::/%d", i, 32+i%97))
		p.AllowPrivate = append(p.AllowPrivate, fmt.Sprintf("db%d.example:5432", i), fmt.Sprintf("10.%d.%d.0/24", hi, lo))
	}
	return p
}

func BenchmarkCheckURL(b *testing.B) {
	for _, n := range []int{10, 100000} {
		guard := &safehttp.Transport{Policy: policyOf(n)}
		_ = guard.CheckURL("") // The first use builds the policy.
		for _, c := range []struct{ kind, url string }{
			{"name", "https://h0.example/a/b"}, {"wildcard", "https://a.b.w0.example/a/b"},
			{"path", "https://api.example/v0/a/b"}, {"address", "https://93.184.0.0/a/b"},
		} {
			b.Run(fmt.Sprintf("%s/entries=%d", c.kind, n), func(b *testing.B) {
				for b.Loop() {
					if err := guard.CheckURL(c.url); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkBuildPolicy(b *testing.B) {
	for _, n := range []int{1000, 10000, 100000} {
		guard := &safehttp.Transport{Policy: policyOf(n)}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if err := guard.Validate(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/entry")
		})
	}
}

// Each path takes as many rounds of decoding, or has as many segments, as its length allows.
func BenchmarkLongURL(b *testing.B) {
	guard := &safehttp.Transport{Policy: safehttp.Policy{Allow: []string{"api.example/v1"}, MaxURLLength: safehttp.NoLimit}}
	for _, kib := range []int{1, 1024} {
		for _, c := range []struct{ kind, path string }{
			{"encoded", "%" + strings.Repeat("25", kib<<9) + "41"}, {"segments", strings.Repeat("a/", kib<<9)},
		} {
			url := "https://api.example/v1/" + c.path
			b.Run(fmt.Sprintf("%s/%dKiB", c.kind, kib), func(b *testing.B) {
				for b.Loop() {
					if err := guard.CheckURL(url); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(url)), "ns/byte")
			})
		}
	}
}
