// Package defaults guards net/http's own client, so all that uses it is guarded.
package defaults

import (
	"net/http"

	"github.com/safehttp/safehttp"
)

func init() {
	http.DefaultClient, _ = safehttp.NewClient(safehttp.Policy{})
}

func Fetch(w http.ResponseWriter, u string) {
	http.DefaultClient.Get(u)
	(&http.Client{}).Get(u) // want `unguarded`
	if _, err := http.Get(u); err != nil {
		http.Error(w, err.Error(), 502) // want `leak`
	}
}
