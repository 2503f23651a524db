package clients

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/safehttp/safehttp"
)

// echoSocket is site, except that it upgrades and returns one message.
var echoSocket = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Has("to") {
		site(w, r)
		return
	}
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close(websocket.StatusNormalClosure, "")
	if kind, message, err := conn.Read(r.Context()); err == nil {
		_ = conn.Write(r.Context(), kind, message)
	}
})

func dialCoder(ctx context.Context, guard *safehttp.Transport, url string) (*websocket.Conn, error) {
	conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPClient: guard.Client()}) //nolint:bodyclose // The library owns it.
	return conn, err
}

func TestCoderWebSocket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := newNetwork(t, echoSocket).Transport(safehttp.Policy{AllowUpgrade: true})

		conn, err := dialCoder(t.Context(), guard, "wss://api.test/")
		must(t, err)
		defer conn.Close(websocket.StatusNormalClosure, "")

		time.Sleep(time.Hour) // Policy.Timeout ends with the handshake.
		must(t, conn.Write(t.Context(), websocket.MessageText, []byte("hello")))
		if _, got, err := conn.Read(t.Context()); err != nil || string(got) != "hello" {
			t.Errorf("got %q, %v", got, err)
		}
		for _, url := range []string{"wss://internal.test/", "wss://api.test/?to=wss://internal.test/"} {
			_, err := dialCoder(t.Context(), guard, url)
			wantReason(t, err, safehttp.ReasonPrivateAddress)
		}
	})
}

func TestCoderWebSocketNeedsAllowUpgrade(t *testing.T) {
	_, err := dialCoder(t.Context(), newNetwork(t, echoSocket).Transport(safehttp.Policy{}), "wss://api.test/")
	wantReason(t, err, safehttp.ReasonUpgrade)
}
