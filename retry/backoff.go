package retry

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// backoff returns how long to wait before the next attempt. It reads Retry-After
// itself, because retryablehttp neither limits that value nor prevents it from
// overflowing, so a hostile server could stall the caller indefinitely.
func backoff(minWait, maxWait time.Duration, attempt int, resp *http.Response) time.Duration {
	if resp != nil {
		if wait, ok := parseRetryAfter(resp.Header.Get("Retry-After")); ok {
			return min(wait, maxWait)
		}
	}
	return retryablehttp.DefaultBackoff(minWait, maxWait, attempt, nil)
}

// parseRetryAfter parses a Retry-After value, which is a number of seconds or a date.
func parseRetryAfter(value string) (time.Duration, bool) {
	// For a number that is out of range, ParseUint returns the largest 32-bit
	// value. That many seconds still fit in a Duration.
	seconds, err := strconv.ParseUint(value, 10, 32)
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second, true
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0), true
	}
	return 0, false
}
