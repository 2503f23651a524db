package safehttp

import (
	"net/http"
	"reflect"
	"slices"
	"testing"
)

// A field that a new Go release adds fails this test, until someone has decided about it.
func TestEveryBaseFieldIsCopiedOrKnown(t *testing.T) {
	testedElsewhere := []string{"Dial", "DialContext", "DialTLS", "DialTLSContext", "ForceAttemptHTTP2", "Protocols", "TLSClientConfig", "TLSNextProto"}
	base := &http.Transport{ProxyConnectHeader: http.Header{"A": {"b"}}, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 7}}
	var plain []string
	for field, v := range reflect.ValueOf(base).Elem().Fields() {
		if !field.IsExported() || slices.Contains(testedElsewhere, field.Name) {
			continue
		}
		switch plain = append(plain, field.Name); v.Kind() {
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Int, reflect.Int64:
			v.SetInt(int64(len(plain)))
		case reflect.Func:
			v.Set(reflect.MakeFunc(v.Type(), nil))
		}
	}
	copied, err := copyBase(base, new(Policy))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range plain {
		from, to := reflect.ValueOf(base).Elem().FieldByName(name), reflect.ValueOf(copied).Elem().FieldByName(name)
		if to.IsZero() || to.Kind() != reflect.Func && !reflect.DeepEqual(from.Interface(), to.Interface()) {
			t.Errorf("%s: got %v, want %v", name, to, from)
		}
	}
	if copied.HTTP2 == base.HTTP2 {
		t.Error("HTTP2 is shared with Base")
	}
}
