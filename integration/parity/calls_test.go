package parity

import (
	"net/http"
	"slices"
)

// A call is one request. Its status shows that it exercised the endpoint, and
// not a 400 on which both clients would agree.
type call struct {
	line   string // method and path
	status int
	header http.Header
	body   string
	chunks bool // the body's length is unknown
}

func header(pairs ...string) http.Header {
	h := http.Header{}
	for pair := range slices.Chunk(pairs, 2) {
		h.Add(pair[0], pair[1])
	}
	return h
}

var (
	form      = header("Content-Type", "application/x-www-form-urlencoded")
	jsonType  = header("Content-Type", "application/json")
	multipart = header("Content-Type", "multipart/form-data; boundary=b")
	basicAuth = header("Authorization", "Basic dTpw")
	upgrade   = header("Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ==")
)

var calls = []call{
	// Methods and request bodies.
	{line: "GET /get?a=1&a=2&b=%20%2F+", status: 200},
	{line: "HEAD /get", status: 200},
	{line: "HEAD /head", status: 200},
	{line: "OPTIONS /get", status: 200, header: header("Origin", "https://app.test")},
	{line: "POST /get", status: 405},
	{line: "POST /post", status: 200},
	{line: "POST /post", status: 200, header: form, body: "a=1&b=2"},
	{line: "POST /post", status: 200, header: jsonType, body: `{"a":1}`, chunks: true},
	{line: "POST /post", status: 200, header: multipart, body: "--b\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\nx\r\n--b--\r\n"},
	{line: "POST /post", status: 200, header: header("Expect", "100-continue"), body: "x"},
	{line: "PUT /put", status: 200, body: "\x00\xff"},
	{line: "PATCH /patch", status: 200, header: jsonType, body: `[]`},
	{line: "DELETE /delete", status: 200, body: "x"},
	{line: "POST /upload", status: 200, body: "x"},
	{line: "PUT /upload", status: 200, body: "x", chunks: true},
	{line: "PATCH /upload", status: 200, body: "x"},
	{line: "PROPFIND /anything", status: 200},
	{line: "GET /anything/a%2Fb;c/%C3%A9?", status: 200},

	// Headers.
	{line: "GET /headers", status: 200, header: header("X-Twice", "1", "X-Twice", "2", "X-Empty", "")},
	{line: "GET /headers", status: 200, header: header("Connection", "close")},
	{line: "GET /dump/request", status: 200},
	{line: "GET /user-agent", status: 200},
	{line: "GET /user-agent", status: 200, header: header("User-Agent", "")},
	{line: "GET /response-headers?X-Twice=1&X-Twice=2", status: 200},
	{line: "GET /trailers?X-Sum=1&X-More=2", status: 200},
	{line: "GET /ip", status: 200},

	// Credentials.
	{line: "GET /basic-auth/u/p", status: 200, header: basicAuth},
	{line: "GET /basic-auth/u/p", status: 401},
	{line: "GET /hidden-basic-auth/u/p", status: 200, header: basicAuth},
	{line: "GET /bearer", status: 200, header: header("Authorization", "Bearer t")},
	{line: "GET /digest-auth/auth/u/p", status: 401},
	{line: "GET /digest-auth/auth/u/p/SHA-256", status: 401},
	{line: "GET /cookies", status: 200, header: header("Cookie", "a=1")},
	{line: "GET /cookies/set?a=1", status: 200},
	{line: "GET /cookies/delete?a", status: 200, header: header("Cookie", "a=1; b=2")},

	// Redirects and statuses.
	{line: "GET /redirect/5", status: 200, header: basicAuth},
	{line: "GET /relative-redirect/2", status: 200},
	{line: "GET /absolute-redirect/2", status: 200, header: basicAuth},
	{line: "POST /redirect-to?url=/anything&status_code=303", status: 200, header: form, body: "a=1"},
	{line: "POST /redirect-to?url=/anything&status_code=307", status: 200, header: form, body: "a=1"},
	{line: "POST /redirect-to?url=/anything&status_code=308", status: 308, body: "x", chunks: true},
	{line: "GET /status/204", status: 204},
	{line: "GET /status/300", status: 300},
	{line: "GET /status/301", status: 200},
	{line: "GET /status/304", status: 304},
	{line: "GET /status/418", status: 418},
	{line: "GET /status/503", status: 503},
	{line: "GET /unstable?failure_rate=1", status: 500},
	{line: "GET /missing", status: 404},

	// Encodings, caching and ranges.
	{line: "GET /gzip", status: 200},
	{line: "HEAD /gzip", status: 200},
	{line: "GET /gzip", status: 200, header: header("Accept-Encoding", "gzip")},
	{line: "GET /gzip", status: 200, header: header("Range", "bytes=0-")},
	{line: "GET /deflate", status: 200, header: header("Accept-Encoding", "deflate")}, // Unasked, only the guard decodes it.
	{line: "GET /brotli", status: 501},
	{line: "GET /cache", status: 200},
	{line: "GET /cache", status: 304, header: header("If-None-Match", `"x"`)},
	{line: "GET /cache/60", status: 200},
	{line: "GET /etag/x", status: 200},
	{line: "GET /etag/x", status: 412, header: header("If-Match", `"y"`)},
	{line: "GET /range/100", status: 206, header: header("Range", "bytes=10-19")},
	{line: "GET /range/100", status: 416, header: header("Range", "bytes=200-")},

	// Streams and delays.
	{line: "GET /bytes/0", status: 200},
	{line: "GET /bytes/100000?seed=1", status: 200},
	{line: "GET /stream-bytes/100000?seed=1&chunk_size=999", status: 200},
	{line: "GET /stream/20", status: 200},
	{line: "GET /delay/2", status: 200},
	{line: "GET /drip?delay=1&duration=4&numbytes=5", status: 200},
	{line: "GET /sse?count=3&duration=2&delay=1", status: 200},
	{line: "GET /jsonl?count=3&duration=2", status: 200},
	{line: "GET /websocket/echo", status: 101, header: upgrade},

	// Documents.
	{line: "GET /", status: 200},
	{line: "GET /base64/aGk=", status: 200},
	{line: "GET /base64/encode/hi", status: 200},
	{line: "GET /deny", status: 200},
	{line: "GET /encoding/utf8", status: 200},
	{line: "GET /env", status: 200},
	{line: "GET /forms/post", status: 200},
	{line: "GET /hostname", status: 200},
	{line: "GET /html", status: 200},
	{line: "GET /image", status: 200, header: header("Accept", "image/webp")},
	{line: "GET /image/jpeg", status: 200},
	{line: "GET /json", status: 200},
	{line: "GET /links/3", status: 200},
	{line: "GET /links/3/1", status: 200},
	{line: "GET /robots.txt", status: 200},
	{line: "GET /uuid", status: 200},
	{line: "GET /version", status: 200},
	{line: "GET /xml", status: 200},
}
