package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/internal/policyflag"
)

const checkSynopsis = `Usage: safehttp check [flags] URL...
       safehttp check [flags] -f FILE

Check says whether the guard allows each URL, and why. It makes no connection.`

const (
	// maxLookups keeps a long list from flooding the resolver. A policy's own
	// limit is far higher, since it is meant for a whole server.
	maxLookups = 64
	// readAhead bounds the results that wait behind a slow lookup.
	readAhead = 1024
)

var errInterrupted = errors.New("interrupted")

func runCheck(ctx context.Context, sys system, args []string) (exitStatus, error) {
	var (
		c    checker
		list string
	)
	cl := newCommandLine(checkSynopsis)
	c.flags = &cl.policy
	cl.BoolVar(&c.offline, "offline", false, "look up no names, and apply only the rules that need no DNS")
	cl.fileVar(&list, "f", "read one URL a line from this `file`, or from standard input for -")
	urls, err := cl.parse(sys, args)
	if err != nil {
		return exitAllowed, err
	}
	if list == "" && slices.Equal(urls, []string{"-"}) {
		list, urls = "-", nil
	}
	if (list == "") == (len(urls) == 0) || slices.Contains(urls, "-") {
		return exitUsage, usagef("check takes either URLs or one list, as -f FILE or -")
	}
	if c.transport, c.policy, err = cl.guard(sys); err != nil {
		return exitUsage, err
	}

	items := argumentItems(urls)
	if list == "-" {
		items = readList(sys.stdin)
	} else if list != "" {
		file, err := os.Open(list) //nolint:gosec // The user names the file.
		if err != nil {
			return exitUsage, usageError{err}
		}
		defer file.Close()
		items = readList(file)
	}

	total, err := c.checkAll(ctx, items, sys.stdout, cl.json)
	// The counts for part of a list could be mistaken for those of all of it.
	if err == nil && list != "" {
		err = total.write(sys.stdout, cl.json)
	}
	return total.exitStatus(), err
}

func argumentItems(urls []string) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		for _, url := range urls {
			if !yield(item{url: url}, nil) {
				return
			}
		}
	}
}

type checker struct {
	transport *safehttp.Transport
	policy    safehttp.Policy
	flags     *policyflag.Flags
	offline   bool
}

// checkAll writes a report for each item, in order, as soon as it is known.
func (c *checker) checkAll(ctx context.Context, items iter.Seq2[item, error], w io.Writer, asJSON bool) (*summary, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	queue := make(chan chan report, readAhead)
	var readErr error
	go func() {
		defer close(queue)
		readErr = c.start(ctx, items, queue)
	}()

	total, out := newSummary(c.offline), bufio.NewWriter(w)
	for {
		pending, err := await(ctx, queue, out)
		if err != nil {
			return total, err
		}
		if pending == nil {
			return total, errors.Join(readErr, out.Flush())
		}
		r, err := await(ctx, pending, out)
		if err == nil {
			err = r.write(out, asJSON)
		}
		if err != nil {
			return total, err
		}
		total.add(r)
	}
}

// start begins the check of each item, and queues the channel that gets its report.
func (c *checker) start(ctx context.Context, items iter.Seq2[item, error], queue chan<- chan report) error {
	workers := maxLookups
	if c.policy.MaxLookups != safehttp.NoLimit {
		workers = min(workers, c.policy.MaxLookups)
	}
	busy := make(chan struct{}, workers)
	for it, err := range items {
		if err != nil {
			return err
		}
		pending := make(chan report, 1)
		select {
		case queue <- pending:
		case <-ctx.Done():
			return errInterrupted
		}
		if c.offline {
			pending <- c.check(ctx, it)
			continue
		}
		busy <- struct{}{}
		go func() {
			pending <- c.check(ctx, it)
			<-busy
		}()
	}
	return nil
}

// await receives from ch. It flushes out before it waits, so that output is
// neither held back nor written a line at a time.
func await[T any](ctx context.Context, ch <-chan T, out *bufio.Writer) (v T, err error) {
	select {
	case v = <-ch:
	default:
		if err := out.Flush(); err != nil {
			return v, err
		}
		select {
		case v = <-ch:
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		_ = out.Flush()
		return v, errInterrupted
	}
	return v, nil
}

func (c *checker) check(ctx context.Context, it item) report {
	if it.bad != nil {
		return report{Line: it.line, Verdict: failed, Reason: reasonBadLine, Message: it.bad.Error()}
	}
	a := attempt{url: it.url}
	if c.offline {
		a.err = c.transport.CheckURL(it.url)
	} else {
		a.decision, a.err = c.lookUp(ctx, it.url)
	}
	r := adviseForFile(a.report(c.policy), c.flags)
	r.Line = it.line
	return r
}

// lookUp calls CheckDestination, and tries again while too many lookups are in
// flight. A lookup that timed out still counts against MaxLookups until the
// resolver returns, and the next URL should not fail for that.
func (c *checker) lookUp(ctx context.Context, url string) (safehttp.Decision, error) {
	for pause := time.Millisecond; ; pause *= 2 {
		decision, err := c.transport.CheckDestination(ctx, url)
		e, ok := errors.AsType[*safehttp.Error](err)
		if !ok || e.Reason != safehttp.ReasonTooManyLookups || pause > 10*time.Second {
			return decision, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return decision, err
		}
	}
}
