package fetch

import (
	"bytes"
	"encoding/json"
)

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

// splitObject returns the members of a JSON object. It reports false if data is
// anything else, or repeats a key.
//
// encoding/json ignores the case of keys and lets the last of two win. A program
// that shows the arguments for approval could then show one URL and fetch another.
func splitObject(data []byte) (members []member, ok bool) {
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
