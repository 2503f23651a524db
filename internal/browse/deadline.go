package browse

import (
	"context"

	"github.com/safehttp/safehttp"
)

// WithDeadline returns a context that ends when the guard would end a request
// that began now: after the policy's timeout, or a lower one from
// [safehttp.WithLimits]. The guard starts that time afresh for each request that
// is not a redirect, so a call that makes several needs a deadline of its own.
func WithDeadline(ctx context.Context, policy *safehttp.Policy) (context.Context, context.CancelFunc) {
	timeout := policy.Timeout
	if lower := limitsOf(ctx).Timeout; lower > 0 && (timeout == safehttp.NoLimit || lower < timeout) {
		timeout = lower
	}
	if timeout == safehttp.NoLimit {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}

// limitsOf returns what [safehttp.WithLimits] has put in ctx. The key is private
// to that package, but WithLimits looks it up in the context that it is given.
func limitsOf(ctx context.Context) safehttp.Limits {
	recorder := &limitsRecorder{Context: ctx}
	safehttp.WithLimits(recorder, safehttp.Limits{})
	return recorder.limits
}

// A limitsRecorder is a context that keeps the limits that are looked up in it.
type limitsRecorder struct {
	context.Context
	limits safehttp.Limits
}

func (r *limitsRecorder) Value(key any) any {
	value := r.Context.Value(key)
	if limits, ok := value.(*safehttp.Limits); ok {
		r.limits = *limits
	}
	return value
}
