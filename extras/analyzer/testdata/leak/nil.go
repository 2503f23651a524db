package leak

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/safehttp/safehttp"
)

func RedactedUnlessNil(w http.ResponseWriter, u string) {
	_, err := client.Get(u)
	if err != nil {
		err = safehttp.Conceal(err)
	}
	fmt.Fprint(w, err)

	_, err = client.Get(u)
	if errors.Is(err, safehttp.ErrBlocked) {
		err = safehttp.Redact(err)
	}
	fmt.Fprint(w, err) // want `leak`
}

func KnownToBeNil(w http.ResponseWriter, u string) {
	_, err := client.Get(u)
	if err == nil {
		fmt.Fprint(w, err)
	}
	if err != nil {
		fmt.Fprint(w, err) // want `leak`
		return
	}
	if u == "" {
		err = errors.New("no URL")
	}
	fmt.Fprint(w, err, safehttp.ReasonOf(err))
}

// The deferred calls keep err in memory.
func redactedResult(u string) (err error) {
	defer client.CloseIdleConnections()
	if _, err = client.Get(u); err != nil {
		err = safehttp.Redact(err)
	}
	return err
}

func rawResult(u string) (err error) {
	defer client.CloseIdleConnections()
	if _, err = client.Get(u); err == nil {
		err = errors.New("it answered")
	}
	return err
}

func NamedResults(w http.ResponseWriter, u string) {
	fmt.Fprint(w, redactedResult(u))
	fmt.Fprint(w, rawResult(u)) // want `leak`
}

type outcome struct{ Err error }

func RedactedInPlace(w http.ResponseWriter, u string) {
	_, err := client.Get(u)
	raw, redacted := &outcome{err}, &outcome{err}
	redacted.Err = safehttp.Redact(redacted.Err)
	json.NewEncoder(w).Encode(redacted)
	json.NewEncoder(w).Encode(raw) // want `leak`
}
