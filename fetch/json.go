package fetch

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"math"
	"unicode/utf8"
)

//go:embed request.schema.json
var requestSchema string

// RequestSchema returns the JSON Schema of a [Request], for a tool's definition.
func RequestSchema() json.RawMessage { return json.RawMessage(requestSchema) }

// UnmarshalJSON replaces r with a model's arguments. It refuses unknown and
// repeated keys, and takes null for the default. Its error is
// [safehttp.ErrBlocked], and its text can go to the model.
//
// [json.Unmarshal] reports malformed JSON itself, with an error of its own.
// Call UnmarshalJSON directly to have ErrBlocked then too.
func (r *Request) UnmarshalJSON(data []byte) error {
	members, ok := object(data)
	if !ok {
		return badArgument("the arguments must be a JSON object that has each key once")
	}
	var req Request
	for _, m := range members {
		if err := req.set(m.key, m.value); err != nil {
			return err
		}
	}
	*r = req
	return nil
}

// MarshalJSON writes what [Request.UnmarshalJSON] reads.
func (r Request) MarshalJSON() ([]byte, error) {
	type fields Request // without this method
	out := struct {
		fields
		Body any `json:"body,omitempty"`
	}{fields: fields(r)}
	if !utf8.Valid(r.Body) {
		out.Body = map[string][]byte{"_b64": r.Body}
	} else if len(r.Body) > 0 {
		out.Body = string(r.Body)
	}
	return json.Marshal(out)
}

func (r *Request) set(key string, value json.RawMessage) error {
	switch key {
	case "url":
		return unmarshal(value, &r.URL, "url must be a string")
	case "method":
		return unmarshal(value, &r.Method, "method must be GET, HEAD or POST")
	case "headers":
		return r.setHeaders(value)
	case "body":
		return r.setBody(value)
	case bytesLimit.key:
		return bytesLimit.unmarshal(value, true, func(n float64) { r.MaxBytes = int64(n) })
	case timeoutLimit.key:
		return timeoutLimit.unmarshal(value, false, func(n float64) { r.TimeoutSeconds = n })
	case "follow_redirects":
		return unmarshal(value, &r.FollowRedirects, "follow_redirects must be true or false")
	case redirectsLimit.key:
		return redirectsLimit.unmarshal(value, true, func(n float64) { r.MaxRedirects = new(int(n)) })
	}
	return badArgument("%+.32q is not an argument; use url, method, headers, body, max_bytes, timeout_s, follow_redirects or max_redirects", key)
}

func (r *Request) setHeaders(value json.RawMessage) error {
	const want = "headers must be an object of strings that has each name once"
	if isNull(value) {
		return nil
	}
	members, ok := object(value)
	if !ok {
		return badArgument(want)
	}
	for _, m := range members {
		var s string
		if isNull(m.value) || json.Unmarshal(m.value, &s) != nil {
			return badArgument(want)
		}
		if r.Headers == nil {
			r.Headers = make(map[string]string, len(members))
		}
		r.Headers[m.key] = s
	}
	return nil
}

func (r *Request) setBody(value json.RawMessage) error {
	const want = `body must be a string, or {"_b64": "..."} with standard base64`
	var body []byte
	if members, ok := object(value); ok {
		// encoding/json would also fill a []byte from an array of numbers.
		if len(members) != 1 || members[0].key != "_b64" || members[0].value[0] != '"' || json.Unmarshal(members[0].value, &body) != nil {
			return badArgument(want)
		}
	} else {
		var text string
		if err := unmarshal(value, &text, want); err != nil {
			return err
		}
		body = []byte(text)
	}
	if len(body) > 0 {
		r.Body = body
	}
	return nil
}

// unmarshal checks the range too, since in a Request a 0 would mean the default.
func (l limit) unmarshal(value json.RawMessage, whole bool, set func(float64)) error {
	if isNull(value) {
		return nil
	}
	// JSON Schema counts 2048.0 as an integer, and encoding/json does not.
	var n float64
	if json.Unmarshal(value, &n) != nil {
		return l.refusal("a number")
	}
	if whole && n != math.Trunc(n) {
		return l.refusal("a whole number")
	}
	if err := l.check(n); err != nil {
		return err
	}
	set(n)
	return nil
}

func unmarshal[T string | bool](value json.RawMessage, dst *T, want string) error {
	if json.Unmarshal(value, dst) != nil {
		return badArgument("%s", want)
	}
	return nil
}

func isNull(value json.RawMessage) bool { return string(value) == "null" }

type member struct {
	key   string
	value json.RawMessage
}

// object splits a JSON object. encoding/json would ignore the case of keys and
// let the last of two win, so a host that shows the arguments for approval
// could read another URL than the one that is fetched.
func object(data []byte) (members []member, ok bool) {
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, err := dec.Token(); err != nil || open != json.Delim('{') || !json.Valid(data) {
		return nil, false
	}
	seen := map[string]bool{}
	for dec.More() {
		token, _ := dec.Token()
		key, isKey := token.(string)
		var value json.RawMessage
		if !isKey || seen[key] || dec.Decode(&value) != nil {
			return nil, false
		}
		seen[key] = true
		members = append(members, member{key, value})
	}
	return members, true
}
