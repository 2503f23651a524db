package clients

import (
	"net/http"
	"strings"
	"testing"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"

	"github.com/safehttp/safehttp"
)

func newTracedClient(guard *safehttp.Transport) *http.Client {
	client := guard.Client()
	client.Transport = otelhttp.NewTransport(guard, otelhttp.WithPropagators(propagation.TraceContext{}))
	return client
}

func TestOtelHTTP(t *testing.T) {
	client := newTracedClient(newNetwork(t, site).Transport(safehttp.Policy{}))

	wantBody(t, client, "https://api.test/", "hello")
	wantInwardRefused(t, client)
}

func TestOtelHTTPTraceHeaderStaysInTheOrigin(t *testing.T) {
	const (
		traceID     = "0af7651916cd43dd8448eb211c80319c"
		otherOrigin = "https://api.test/?to=https://other.test/?echo=Traceparent"
	)
	ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": "00-" + traceID + "-b7ad6b7169203331-01"})
	n := newNetwork(t, site)
	for _, tt := range []struct {
		url    string
		follow []string
		want   bool
	}{
		{"https://api.test/?echo=Traceparent", nil, true},
		{otherOrigin, nil, false},
		{otherOrigin, []string{"Traceparent"}, true},
	} {
		got, err := get(ctx, newTracedClient(n.Transport(safehttp.Policy{CrossOriginHeaders: tt.follow})), tt.url)
		if err != nil || strings.Contains(got, traceID) != tt.want {
			t.Errorf("%+v: got %q, %v", tt, got, err)
		}
	}
}

func TestWrapRefusesATracedClient(t *testing.T) {
	_, err := safehttp.Wrap(&http.Client{Transport: otelhttp.NewTransport(nil)}, safehttp.Policy{})
	wantReason(t, err, safehttp.ReasonConfig)
}
