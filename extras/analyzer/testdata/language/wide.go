package language

// Each function calls the next one eight times, so there are 8^6 chains of
// calls. To follow them all would take minutes and gigabytes.

import (
	"fmt"
	"net/http"
)

func Wide(w http.ResponseWriter, u string) {
	_, err := guard.Client().Get(u)
	fmt.Fprint(w, wide1(err)) // want `leak`
}

func wide1(err error) error {
	return fmt.Errorf("%w%w%w%w%w%w%w%w", wide2(err), wide2(err), wide2(err), wide2(err), wide2(err), wide2(err), wide2(err), wide2(err))
}

func wide2(err error) error {
	return fmt.Errorf("%w%w%w%w%w%w%w%w", wide3(err), wide3(err), wide3(err), wide3(err), wide3(err), wide3(err), wide3(err), wide3(err))
}

func wide3(err error) error {
	return fmt.Errorf("%w%w%w%w%w%w%w%w", wide4(err), wide4(err), wide4(err), wide4(err), wide4(err), wide4(err), wide4(err), wide4(err))
}

func wide4(err error) error {
	return fmt.Errorf("%w%w%w%w%w%w%w%w", wide5(err), wide5(err), wide5(err), wide5(err), wide5(err), wide5(err), wide5(err), wide5(err))
}

func wide5(err error) error {
	return fmt.Errorf("%w%w%w%w%w%w%w%w", wide6(err), wide6(err), wide6(err), wide6(err), wide6(err), wide6(err), wide6(err), wide6(err))
}

func wide6(err error) error {
	return fmt.Errorf("%w%w%w%w%w%w%w%w", wide7(err), wide7(err), wide7(err), wide7(err), wide7(err), wide7(err), wide7(err), wide7(err))
}

func wide7(err error) error { return err }
