package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/safehttp/safehttp"
)

// A slowResolver ignores cancellation, as cgo's does.
type slowResolver struct {
	delay func(host string) time.Duration

	mu            sync.Mutex
	running, peak int
}

func (r *slowResolver) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	count := func(n int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running += n
		r.peak = max(r.peak, r.running)
	}
	count(1)
	defer count(-1)
	time.Sleep(r.delay(host))
	return []netip.Addr{netip.MustParseAddr("93.184.216.34")}, nil
}

func (s *testSystem) resolveSlowly(delay func(host string) time.Duration) *slowResolver {
	r := &slowResolver{delay: delay}
	s.transport = func(p safehttp.Policy) *safehttp.Transport {
		transport := s.network.Transport(p)
		transport.Resolver = r
		return transport
	}
	return r
}

func TestCheckIsConcurrentBoundedAndInOrder(t *testing.T) {
	for flags, want := range map[string]int{"": 64, "-max-lookups=3": 3, "-max-lookups=none": 64, "-preset=agent -allow=*.example": 64} {
		synctest.Test(t, func(t *testing.T) {
			var list, reports strings.Builder
			for i := range 300 {
				fmt.Fprintf(&list, "https://h%d.example/\n", i)
				fmt.Fprintf(&reports, "allowed  line %d  https://h%d.example/  (address 93.184.216.34)\n", i+1, i)
			}
			s := newTestSystem(t)
			s.stdin = strings.NewReader(list.String())
			resolver := s.resolveSlowly(func(host string) time.Duration { // Later names answer sooner.
				return time.Duration(300-strings.Count(list.String()[:strings.Index(list.String(), host)], "\n")) * time.Millisecond
			})
			status := s.run(t.Context(), strings.Fields("check - "+flags)...)
			got := strings.ReplaceAll(s.out.String(), ", rule *.example", "")
			if status != exitAllowed || !strings.HasPrefix(got, reports.String()) {
				t.Errorf("%q: status %d\n%s", flags, status, got)
			}
			if resolver.peak != want {
				t.Errorf("%q: %d lookups at once, want %d", flags, resolver.peak, want)
			}
			if dials := s.network.Dials(); len(dials) > 0 {
				t.Errorf("dialed %v", dials)
			}
		})
	}
}

func TestSilentNamesHoldUpLittleElse(t *testing.T) {
	// 10,000 names at 50 ms, 64 at a time, take 7.85 s. A silent one takes 10 s.
	for name, hostOf := range map[string]func(i int) string{
		"ten, spread out":             func(i int) string { return map[bool]string{true: "silent", false: "h"}[i%1000 == 0] + fmt.Sprint(i) },
		"a hundred in a row":          func(i int) string { return map[bool]string{true: "silent", false: "h"}[i < 100] + fmt.Sprint(i) },
		"one, in a fifth of the rows": func(i int) string { return map[bool]string{true: "silent", false: fmt.Sprint("h", i)}[i%5 == 0] },
	} {
		synctest.Test(t, func(t *testing.T) {
			var list strings.Builder
			for i := range 10_000 {
				fmt.Fprintf(&list, "https://%s.example/\n", hostOf(i))
			}
			s := newTestSystem(t)
			s.stdin = strings.NewReader(list.String())
			resolver := s.resolveSlowly(func(host string) time.Duration {
				if strings.HasPrefix(host, "silent") {
					return 10 * time.Second
				}
				return 50 * time.Millisecond
			})
			start := time.Now()
			s.run(t.Context(), "check", "-")
			took := time.Since(start)
			t.Logf("%s: %v", name, took)
			if took > 18*time.Second || resolver.peak > maxLookups || !strings.Contains(s.out.String(), "10000 checked: 10000 allowed") {
				t.Errorf("%s: took %v with %d lookups at once, want one wait of 10 s on top of the rest", name, took, resolver.peak)
			}
		})
	}
}

func TestCheckWaitsOutAnAbandonedLookup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestSystem(t)
		s.resolveSlowly(func(host string) time.Duration {
			return map[string]time.Duration{"stuck.example": 5 * time.Second}[host]
		})
		s.run(t.Context(), "check", "-max-lookups=1", "-timeout=1s", "https://stuck.example", "https://next.example")
		if got := s.out.String(); !strings.Contains(got, "timeout:") || !strings.Contains(got, "allowed  https://next.example") {
			t.Errorf("got\n%s", got)
		}
	})
}

func TestCheckStreamsUntilInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestSystem(t)
		stdin, typed := io.Pipe()
		defer stdin.Close()
		s.stdin = stdin
		ctx, interrupt := context.WithCancel(t.Context())
		status := make(chan exitStatus)
		go func() { status <- s.run(ctx, "check", "-") }()

		for i, end := range []string{"\n", "\r", "\r\n"} {
			_, _ = io.WriteString(typed, "https://example.com/"+end)
			synctest.Wait()
			if got := strings.Count(s.out.String(), "allowed"); got != i+1 {
				t.Errorf("%d reports after %d lines", got, i+1)
			}
		}
		interrupt()
		if got := <-status; got != exitFailed || strings.Contains(s.out.String(), "checked") {
			t.Errorf("status %d, want a failure with no counts\n%s", got, &s.out)
		}
	})
}

func TestCheckOfflineLooksNothingUp(t *testing.T) {
	s := newTestSystem(t)
	if r := s.report(t, "check", "-offline", "https://db.example.com/"); r.Verdict != allowed || len(s.network.Lookups()) > 0 {
		t.Errorf("got %+v after lookups of %v", r, s.network.Lookups())
	}
}

func TestCheckFailsOnAListThatBreaksOff(t *testing.T) {
	s := newTestSystem(t)
	s.stdin = io.MultiReader(strings.NewReader("https://example.com/\nhttps://exam"), iotest.ErrReader(errors.New("bad disk")))
	status := s.run(t.Context(), "check", "-offline", "-")
	if status != exitFailed || s.out.String() != "allowed  line 1  https://example.com/\n" || s.err.String() != "safehttp: bad disk\n" {
		t.Errorf("status %d\n%s%s", status, &s.out, &s.err)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestUnwritableOutputIsAFailure(t *testing.T) {
	for command, want := range map[string]string{"check": "disk full", "get": "write: the download could not be written"} {
		s := newTestSystem(t)
		s.stdout.Writer = fullDisk{}
		if status := s.run(t.Context(), command, "https://example.com/"); status != exitFailed || !strings.Contains(s.err.String(), want) {
			t.Errorf("%s: status %d\n%s", command, status, &s.err)
		}
	}
}
