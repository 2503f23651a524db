package main

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const hidden = "xxxxx"

var (
	leadingScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	userinfo      = regexp.MustCompile(`://[^/?#]*@`)
)

// hideUserinfo hides rawURL's password, and also its user name, which is often
// a token. url.URL.Redacted is not enough, because people often ask about URLs
// that do not parse.
func hideUserinfo(rawURL string) string {
	at := strings.LastIndexByte(rawURL, '@')
	switch {
	case at < 0:
		return rawURL
	case hasClearAuthority(rawURL):
		return userinfo.ReplaceAllLiteralString(rawURL, "://"+hidden+"@") // This covers a URL in the query too.
	default:
		return leadingScheme.FindString(rawURL) + hidden + rawURL[at:]
	}
}

// hasClearAuthority reports whether rawURL's host can be told from a password
// with a raw '/', '?' or '#'. "https://me:12/34@example.com" parses, with host "me:12".
func hasClearAuthority(rawURL string) bool {
	u, err := url.Parse(rawURL)
	if err != nil || u.Scheme == "" || u.Host == "" || strings.HasSuffix(u.Host, ":") {
		return false
	}
	host := u.Hostname()
	return u.User == nil && u.Port() == "" || strings.ContainsAny(host, ".:") || host == "localhost"
}

// hidePasswords removes from an error's text whatever could be a password in
// args, since a URL in the wrong place is quoted as a command, a value or a file.
func hidePasswords(text string, args []string) string {
	for _, arg := range args {
		_, rest, _ := strings.Cut(arg, ":")
		if strings.HasPrefix(rest, "//") {
			_, rest, _ = strings.Cut(rest, ":")
		}
		at := strings.LastIndexByte(rest, '@')
		if at < 0 {
			continue
		}
		secret := ":" + rest[:at+1]
		quoted := strconv.Quote(secret)
		text = strings.NewReplacer(secret, ":"+hidden+"@", quoted[1:len(quoted)-1], ":"+hidden+"@").Replace(text)
	}
	return text
}
