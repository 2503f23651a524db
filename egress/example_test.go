package egress_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/egress"
	"github.com/safehttp/safehttp/safehttptest"
)

func ExampleStart() {
	// A service would pass its own Transport, or nil. This one is on a network in memory.
	network := safehttptest.NewNetwork(nil)
	defer network.Close()
	proxy, err := egress.Start(network.Transport(safehttp.Policy{}))
	if err != nil {
		log.Fatal(err)
	}
	defer proxy.Close()

	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy.URL())}}
	resp, err := client.Get("http://10.0.0.5/admin")
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	message, _ := io.ReadAll(resp.Body)
	fmt.Printf("%s: %s", resp.Status, message)
	// Output: 403 Forbidden: the destination is not a public address
}

func ExampleServer_Env() {
	proxy, err := egress.Start(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer proxy.Close()

	git := exec.Command("git", "clone", "--", "https://example.com/project.git")
	git.Env = append(os.Environ(), proxy.Env()...)
	git.Env = append(git.Env, "GIT_ALLOW_PROTOCOL=http:https") // The others ignore a proxy.
	if err := git.Run(); err != nil {
		log.Print(err)
	}
}

func ExampleServer_ChromiumFlags() {
	proxy, err := egress.Start(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer proxy.Close()

	chromium := exec.Command("chromium", "--headless", "--screenshot=page.png")
	chromium.Args = append(chromium.Args, proxy.ChromiumFlags()...)
	chromium.Args = append(chromium.Args, "--", "https://example.com/")
	if err := chromium.Run(); err != nil {
		log.Print(err)
	}
}

// One proxy serves many services, each under its own policy. A service sets
// HTTPS_PROXY=http://NAME:TOKEN@proxy.internal:4750.
func ExampleProxy() {
	// A map with hashes for keys does not reveal a token by how long a lookup takes.
	guards := map[[sha256.Size]byte]*safehttp.Transport{}
	for variable, policy := range map[string]safehttp.Policy{
		"PREVIEWS_TOKEN": {StallTimeout: time.Minute},
		"BILLING_TOKEN":  {StallTimeout: time.Minute, Allow: []string{"api.stripe.com"}},
	} {
		token := os.Getenv(variable)
		if token == "" {
			log.Fatalf("%s is not set", variable)
		}
		guards[sha256.Sum256([]byte(token))] = &safehttp.Transport{Policy: policy}
	}

	proxy := &egress.Proxy{
		Logger: slog.Default(),
		Select: func(r *http.Request) (*safehttp.Transport, error) {
			login := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
			_, token, _ := login.BasicAuth()
			if guard := guards[sha256.Sum256([]byte(token))]; guard != nil {
				return guard, nil
			}
			return nil, errors.New("unknown token")
		},
	}
	l, err := net.Listen("tcp", "proxy.internal:4750")
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(proxy.Serve(l))
}
