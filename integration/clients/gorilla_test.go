package clients

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/safehttp/safehttp"
)

func gorillaEcho(t *testing.T, dialer *websocket.Dialer, url string) error {
	t.Helper()
	conn, resp, err := dialer.DialContext(t.Context(), url, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	defer conn.Close()
	must(t, conn.WriteMessage(websocket.TextMessage, []byte("hello")))
	if _, got, err := conn.ReadMessage(); err != nil || string(got) != "hello" {
		t.Errorf("got %q, %v", got, err)
	}
	return nil
}

func TestGorillaWebSocket(t *testing.T) {
	guard := newNetwork(t, echoSocket).Transport(safehttp.Policy{})

	dialer := &websocket.Dialer{NetDialContext: guard.DialContext}
	dialer.TLSClientConfig = guard.Base.TLSClientConfig // trusts the test network

	must(t, gorillaEcho(t, dialer, "wss://api.test/"))
	wantReason(t, gorillaEcho(t, dialer, "wss://internal.test/"), safehttp.ReasonPrivateAddress)
}

//safehttp:trusted it shows the trap on purpose
func TestGorillaProxyHidesTheTarget(t *testing.T) {
	n := newNetwork(t, echoSocket)
	target := handleProxy(t, n, echoSocket)
	dialer := &websocket.Dialer{
		NetDialContext: n.Transport(safehttp.Policy{}).DialContext,
		Proxy:          http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test:3128"}),
	}

	must(t, gorillaEcho(t, dialer, "ws://internal.test/"))

	if got := target(); got != "internal.test:80" {
		t.Errorf("the proxy was asked for %q, want the name that the guard never saw", got)
	}
}
