package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/safehttp/safehttp"
)

// A summary counts the reports on a list. Scripts depend on its JSON keys.
type summary struct {
	Total   int                     `json:"total"`
	Allowed int                     `json:"allowed"`
	Refused int                     `json:"refused"`
	Failed  int                     `json:"failed"`
	Skipped int                     `json:"skipped,omitempty"` // rows with no URL, which are not in Total
	Reasons map[safehttp.Reason]int `json:"reasons"`
	Offline bool                    `json:"offline"`
}

func newSummary(offline bool) *summary {
	return &summary{Reasons: map[safehttp.Reason]int{}, Offline: offline}
}

func (s *summary) add(r report) {
	s.Total++
	switch r.Verdict {
	case allowed:
		s.Allowed++
		return
	case refused:
		s.Refused++
	case failed:
		s.Failed++
	}
	s.Reasons[r.Reason]++
}

// exitStatus ranks a failure above a refusal, since it leaves a URL with no verdict.
func (s *summary) exitStatus() exitStatus {
	switch {
	case s.Failed > 0:
		return exitFailed
	case s.Refused > 0:
		return exitRefused
	default:
		return exitAllowed
	}
}

func (s *summary) write(w io.Writer, asJSON bool) error {
	if asJSON {
		return writeJSON(w, map[string]*summary{"summary": s})
	}
	var b strings.Builder
	fmt.Fprintf(&b, "\n%d checked: %d allowed, %d refused, %d failed", s.Total, s.Allowed, s.Refused, s.Failed)
	if s.Skipped > 0 {
		fmt.Fprintf(&b, "; %d skipped for having no URL", s.Skipped)
	}
	if s.Offline {
		b.WriteString(" (offline: no name was looked up)")
	}
	commonestFirst := func(x, y safehttp.Reason) int { return cmp.Or(s.Reasons[y]-s.Reasons[x], cmp.Compare(x, y)) }
	for _, reason := range slices.SortedFunc(maps.Keys(s.Reasons), commonestFirst) {
		fmt.Fprintf(&b, "\n  %*d  %s", len(strconv.Itoa(s.Total)), s.Reasons[reason], reason)
	}
	_, err := fmt.Fprintln(w, b.String())
	return err
}
