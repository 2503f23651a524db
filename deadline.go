package safehttp

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/safehttp/safehttp/internal/dial"
)

// errDeadline is the context cause that tells the policy's deadline from the caller's.
var errDeadline = errors.New("Policy.Timeout passed")

// withDeadline applies the policy's deadline, which is zero if there is none.
func withDeadline(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	if deadline.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadlineCause(ctx, deadline, errDeadline)
}

// A lifetime owns one request's context and timers, and releases them.
type lifetime struct {
	ctx      context.Context
	cancel   context.CancelFunc
	deadline time.Time // the policy's; zero for none
	aborted  atomic.Pointer[Error]
	pool     *dial.Pool // nil until the request is sent
}

// begin starts the lifetime. It must be followed by release or fail.
func (l *lifetime) begin(ctx context.Context, deadline time.Time) {
	l.deadline = deadline
	l.ctx, l.cancel = withDeadline(ctx, deadline)
}

// release frees what the request holds. It may be called more than once.
func (l *lifetime) release() {
	l.cancel()
	if l.pool != nil {
		l.pool.CloseIdleIfRetired()
	}
}

// abort ends the request from any goroutine, with e as its error. It returns e.
func (l *lifetime) abort(e *Error) error {
	l.aborted.CompareAndSwap(nil, e)
	l.cancel()
	return e
}

// fail releases the request, and returns the error that the caller should see for err.
func (l *lifetime) fail(err error) error {
	defer l.release()
	if e := l.aborted.Load(); e != nil {
		return e
	}
	return l.deadlineError(err)
}

func (l *lifetime) timedOut() bool {
	return l.ctx.Err() != nil && errors.Is(context.Cause(l.ctx), errDeadline)
}

// deadlineError returns why the context ended, or err if it has not. What
// net/http reports in that case depends on the protocol and on the step.
func (l *lifetime) deadlineError(err error) error {
	// A connection's timer can fire just before the context's, so read the clock too.
	deadline, ok := l.ctx.Deadline()
	due := ok && l.ctx.Err() == nil && !time.Now().Before(deadline)
	switch {
	case l.timedOut(), due && deadline.Equal(l.deadline):
		return &Error{Reason: ReasonTimeout, Message: timeoutMessage, Hint: "raise Policy.Timeout", Err: context.DeadlineExceeded}
	case due:
		return context.DeadlineExceeded
	case l.ctx.Err() != nil && !errors.Is(err, l.ctx.Err()):
		return context.Cause(l.ctx) // A dial that the context broke off can report first.
	}
	return err
}
