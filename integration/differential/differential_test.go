package differential

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"testing"
	"testing/synctest"
)

var (
	firstSeed = flag.Uint64("first", 1, "the first seed")
	seedCount = flag.Uint64("seeds", 0, "how many seeds to run (default 30, or 5 with -short)")
)

func seeds() uint64 {
	switch {
	case *seedCount > 0:
		return *seedCount
	case testing.Short():
		return 5
	}
	return 30
}

func TestGuardFaresNoWorseThanNetHTTP(t *testing.T) {
	for i := range seeds() {
		seed := *firstSeed + i
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := newScenario(seed)
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("settings: %+v\nrun it again with -first %d -seeds 1", s.settings, seed)
				}
			})
			var plain, guarded *run
			synctest.Test(t, func(t *testing.T) {
				plain = newRun(t, s)
				plain.playPlain()
			})
			synctest.Test(t, func(t *testing.T) {
				guarded = newRun(t, s)
				guarded.playGuarded(t)
			})
			compareRuns(t, plain, guarded)
		})
	}
}

func compareRuns(t *testing.T, plain, guarded *run) {
	var possible, completed int
	for _, c := range plain.scenario.calls {
		want, got := plain.callers[c.id].result.Load(), guarded.callers[c.id].result.Load()
		if fault := compare(c, want, got); fault != "" {
			t.Errorf("the guard %s\n%v\nnet/http: %v\nguard:    %v", fault, c, want, got)
		}
		if n := guarded.server.received[c.id].Load(); n > 1 {
			t.Errorf("the guard delivered a request %d times\n%v", n, c)
		}
		if c.host.isReachable() && c.patience == forever && c.ending != cutOff {
			possible++
			if want.err == nil {
				completed++
			}
		}
	}
	// If the network were broken, both clients would fail, and so agree.
	if completed < possible/2 {
		t.Errorf("net/http completed only %d of the %d calls that can succeed", completed, possible)
	}
}

// compare says what is wrong with the guard's result, or returns "".
func compare(c *call, plain, guarded *result) string {
	content := c.content(c.download.size)
	switch {
	case !bytes.HasPrefix(content, guarded.body):
		return "delivered other bytes"
	case plain.head != "" && guarded.head != "" && plain.head != guarded.head:
		return "delivered another response"
	case guarded.err == nil && (len(guarded.body) < len(content) || c.ending == cutOff):
		return "passed off part of a body as the whole"
	case guarded.err == nil:
		return ""
	case guarded.took > c.patience:
		return "went on after the caller had canceled"
	case guarded.canceled && !errors.Is(guarded.err, context.Canceled):
		return "hid a cancellation"
	case guarded.canceled && c.patience != forever:
		// Which client is done in time depends on which had a connection to spare.
		return ""
	case plain.err == nil:
		return "failed a request that net/http completed"
	case errors.Is(guarded.err, context.Canceled) && !guarded.canceled:
		return "reported a cancellation that was not the caller's"
	}
	return ""
}
