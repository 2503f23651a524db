// Quickstart shows safehttp allowing an ordinary request and stopping four attacks:
// three kinds of SSRF and a gzip bomb. It runs on an in-memory network.
package main

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

func main() { run(os.Stdout) }

func run(out io.Writer) {
	n := safehttptest.NewNetwork(nil)
	defer n.Close()
	addHosts(n)

	// In a real program: &http.Client{Transport: &safehttp.Transport{}}
	client := &http.Client{Transport: n.Transport(safehttp.Policy{})}
	show := func(title, url string) {
		_, _ = fmt.Fprintf(out, "%s: %s\n    %s\n", title, url, tryGet(client, url))
	}

	show("An ordinary page", "https://news.example/")
	show("A private address", "http://10.0.0.5/admin")

	show("A name that is public now", "https://rebind.example/")
	// In DNS rebinding, the attacker points a name that has passed a check at a
	// private address. The next connection resolves the name and checks it again.
	n.Resolve("rebind.example", "127.0.0.1")
	client.CloseIdleConnections()
	show("The same name, rebound", "https://rebind.example/")

	show("A redirect inward", "https://short.example/")
	show("A gzip bomb", "https://bomb.example/")
}

// tryGet downloads url and describes the outcome.
func tryGet(client *http.Client, url string) string {
	var size int64
	resp, err := client.Get(url)
	if err == nil {
		defer resp.Body.Close()
		size, err = io.Copy(io.Discard, resp.Body)
	}
	e, failed := errors.AsType[*safehttp.Error](safehttp.Redact(err))
	switch {
	case !failed:
		return fmt.Sprintf("allowed: %s, %d bytes", resp.Status, size)
	case e.Addr.IsValid(): // A real program would log the address and rule, and not show them to users.
		return fmt.Sprintf("stopped: %v (%s: %s is in %s)", e, e.Reason, e.Addr, e.Rule)
	default:
		return fmt.Sprintf("stopped: %v (%s)", e, e.Reason)
	}
}

// addHosts sets up the ordinary site and the attacker's sites.
func addHosts(n *safehttptest.Network) {
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	n.Handle("news.example", hello)
	n.Handle("rebind.example", hello)
	n.Resolve("db.example", "192.168.1.9")
	n.Handle("short.example", http.RedirectHandler("https://db.example/", http.StatusFound))

	// This response is small on the wire, but decompresses to more than the 20 MiB limit.
	n.Handle("bomb.example", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		defer z.Close()
		_, _ = z.Write(make([]byte, 32<<20))
	}))
}
