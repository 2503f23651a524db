package decode_test

import (
	"fmt"
	"io"
	"log"
	"net/http"

	"github.com/andybalholm/brotli"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/extras/decode"
	"github.com/safehttp/safehttp/safehttptest"
)

func ExampleAll() {
	guard := &safehttp.Transport{Decoders: decode.All()}

	// A fake network stands in for the internet.
	n := safehttptest.NewNetwork(nil)
	defer n.Close()
	n.Attach(guard)
	n.Handle("example.com", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "br")
		br := brotli.NewWriter(w)
		defer br.Close()
		_, _ = io.WriteString(br, "You accept "+r.Header.Get("Accept-Encoding"))
	}))

	resp, err := guard.Client().Get("https://example.com/")
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	fmt.Println(string(page), err)
	// Output: You accept gzip, br, zstd <nil>
}
