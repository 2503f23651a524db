package unguarded

import (
	"net/http"
	"os"
	"testing"
)

var testClient = &http.Client{}

func TestSkipped(*testing.T) {
	u := os.Getenv("URL")
	http.Get(u)
	testClient.Get(u)

	// Neither of these changes what is reported about the package itself.
	shared.Transport = guard
	onlyFixed.Get(u)
}
