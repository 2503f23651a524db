package retry

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// backoff is retryablehttp's, but for Retry-After, which that neither caps nor
// keeps from overflowing.
func backoff(shortest, longest time.Duration, attempt int, resp *http.Response) time.Duration {
	if resp != nil {
		if wait, ok := retryAfter(resp.Header.Get("Retry-After")); ok {
			return min(wait, longest)
		}
	}
	return retryablehttp.DefaultBackoff(shortest, longest, attempt, nil)
}

// retryAfter reads a number of seconds, or a date.
func retryAfter(value string) (time.Duration, bool) {
	// Out of range, ParseUint gives its largest value. 32 bits of seconds fit in a Duration.
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second, true
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0), true
	}
	return 0, false
}
