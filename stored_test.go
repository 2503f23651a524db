package safehttp_test

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"testing"
	"time"

	. "github.com/safehttp/safehttp"
)

// The first release wrote this file, with encoding/json. Programs keep such JSON in
// their databases, so never change it: a key that is lost would widen a policy.
func TestStoredPoliciesOpenWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/stored-policies.json")
	if err != nil {
		t.Fatal(err)
	}
	everyField := Policy{
		Allow: []string{"https://api.example.com/v1", "*.example.org"}, Deny: []string{"old.example.org"}, AllowPrivate: []string{"@private"},
		Schemes: []string{"https"}, Ports: []int{443, 8443}, Methods: []string{"GET", "POST"},
		AllowUserinfo: true, AllowUpgrade: true, StrictURLs: true, SkipBlockedAnswers: true,
		Redirects: RedirectSameOrigin, MaxRedirects: 3, AllowDowngrade: true, AllowCrossOriginBody: true,
		Timeout: 5 * time.Second, MaxURLLength: 2048, MaxRequestBytes: 1024, MaxResponseBytes: NoLimit, MaxResponseHeaderBytes: 4096, MaxLookups: 64,
		RequestHeaders: []string{"Accept", "X-Trace"}, CrossOriginHeaders: []string{"X-Trace"}, ResponseHeaders: []string{},
	}
	expected := []Policy{everyField, {}, {Redirects: RedirectNever}}

	var got []Policy
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&got); err != nil || !reflect.DeepEqual(got, expected) {
		t.Fatalf("got %+v, %v\nwant %+v", got, err, expected)
	}
	for _, p := range got {
		if err := (&Transport{Policy: p}).Validate(); err != nil {
			t.Error(err)
		}
	}

	again, err := json.Marshal(got)
	if err != nil {
		t.Fatal(err)
	}
	var reopened []Policy
	if err := json.Unmarshal(again, &reopened); err != nil || !reflect.DeepEqual(reopened, expected) {
		t.Errorf("stored again as %s: %v", again, err)
	}
}
