package safehttp

import (
	"context"
	"errors"
	"time"
)

// connectTimeout bounds a lookup, a connect or a handshake whose request has no deadline.
const connectTimeout = 30 * time.Second

// errDeadline tells the policy's deadline from the caller's, as a context's cause.
var errDeadline = errors.New("Policy.Timeout passed")

// deadline returns when a call that begins now must end, or zero for never.
func (p *Policy) deadline() time.Time {
	if p.Timeout == NoLimit {
		return time.Time{}
	}
	return time.Now().Add(p.Timeout)
}

// withDeadline applies a deadline from Policy.deadline.
func withDeadline(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	if deadline.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadlineCause(ctx, deadline, errDeadline)
}

// withConnectTimeout gives ctx a deadline if it has none.
func withConnectTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, connectTimeout)
}

func pastDeadline(ctx context.Context) bool {
	return ctx.Err() != nil && errors.Is(context.Cause(ctx), errDeadline)
}

// explain returns why ctx ended, if it has, in place of err: ErrTimeout for the
// policy's deadline. What net/http says then depends on the protocol and the step.
func explain(ctx context.Context, policy time.Time, err error) error {
	// A connection's timer can fire just before the context's, so read the clock too.
	deadline, ok := ctx.Deadline()
	due := ok && ctx.Err() == nil && !time.Now().Before(deadline)
	switch {
	case pastDeadline(ctx), due && deadline.Equal(policy):
		return &Error{Reason: ReasonTimeout, Message: timeoutMessage, Hint: "raise Policy.Timeout", Err: context.DeadlineExceeded}
	case due:
		return context.DeadlineExceeded
	case ctx.Err() != nil && !errors.Is(err, ctx.Err()): // A dial that ctx broke off can report first.
		return context.Cause(ctx)
	}
	return err
}
