package main

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/safehttp/safehttp"
)

// noLimit is how a flag spells safehttp.NoLimit. Zero is refused: a Policy reads
// it as the default, and a person as "nothing" or as "anything".
const noLimit = "none"

var passwordInList = regexp.MustCompile(`:[^/]*[^/,\s]@`)

func parseList[T any](s string, parse func(string) (T, error)) ([]T, error) {
	// Once split at a comma, half a password could no longer be known and hidden.
	if passwordInList.MatchString(s) {
		return nil, errors.New("write it without a user name or password")
	}
	var items []T
	for part := range strings.SplitSeq(s, ",") {
		item, err := parse(strings.TrimSpace(part))
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// parseEntry refuses an empty entry, or -allow "$UNSET" would allow every host.
func parseEntry(s string) (string, error) {
	if s == "" {
		return "", errors.New("an entry is empty")
	}
	return s, nil
}

func parsePort(s string) (int, error) {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("write ports from 1 to 65535")
	}
	return int(port), nil
}

func parseRedirectMode(s string) (safehttp.RedirectMode, error) {
	switch s {
	case "follow":
		return safehttp.RedirectFollow, nil
	case "same-origin":
		return safehttp.RedirectSameOrigin, nil
	case "never":
		return safehttp.RedirectNever, nil
	}
	return 0, errors.New("write follow, same-origin or never")
}

func parseMaxRedirects(s string) (int, error) {
	n, err := strconv.Atoi(s)
	if err != nil || n <= 0 {
		return 0, errors.New("write a positive number; to follow no redirect, use -redirects never")
	}
	return n, nil
}

func parseCount(s string) (int, error) {
	if s == noLimit {
		return safehttp.NoLimit, nil
	}
	n, err := strconv.Atoi(s)
	if err != nil || n <= 0 {
		return 0, errors.New("write a positive number, or none")
	}
	return n, nil
}

func parseTimeout(s string) (time.Duration, error) {
	if s == noLimit {
		return safehttp.NoLimit, nil
	}
	d, err := time.ParseDuration(s)
	if err != nil || d <= 0 {
		return 0, errors.New("write a positive time with its unit, such as 10s or 2m, or none")
	}
	return d, nil
}

var sizeUnits = map[string]int64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
}

func parseSize[T int | int64](s string) (T, error) {
	if s == noLimit {
		return safehttp.NoLimit, nil
	}
	suffix := strings.TrimLeft(s, "0123456789")
	unit := sizeUnits[strings.ToLower(strings.TrimSpace(suffix))]
	n, err := strconv.ParseInt(strings.TrimSuffix(s, suffix), 10, 64)
	if err != nil || n == 0 || unit == 0 || n > math.MaxInt64/unit || int64(T(n*unit)) != n*unit {
		return 0, errors.New("write a positive whole number of bytes, kB, MB, GB, KiB, MiB or GiB, or none")
	}
	return T(n * unit), nil
}
