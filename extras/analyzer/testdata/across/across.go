// Package across needs facts about package helper for every line.
package across

import (
	"net/http"

	"example.test/helper"
)

func Unguarded(u string) {
	(&http.Client{Transport: helper.Layer(nil)}).Get(u) // want `unguarded`
	(&http.Client{Transport: helper.Layer(helper.NewTransport())}).Get(u)

	helper.With(http.DefaultTransport).Get(u) // want `the client from helper.With has no guard`
	helper.With(helper.NewTransport()).Get(u)

	helper.ForAPI.Get(u) // want `helper.ForAPI has no guard`
	helper.Guarded.Get(u)
	helper.NewPlain().Get(u) // It is reported where it is made.
	helper.NewInternal().Get(u)

	helper.Get(&http.Client{}, u) // want `unguarded`
	helper.Get(&http.Client{}, helper.API+"/"+u)
	helper.NewSDK(&http.Client{}).User(u)
	_ = helper.Config{HTTPClient: &http.Client{}, Endpoint: u} // want `unguarded`
	_ = helper.Config{HTTPClient: &http.Client{}, Endpoint: helper.API}
	helper.Protect(&http.Client{})

	hardened := &http.Client{}
	helper.Harden(hardened)
	hardened.Get(u)

	http.Get(helper.Endpoint(u, "users")) // want `unguarded`
	http.Get(helper.Endpoint(helper.API, u))
}

func Removed(app *helper.App) {
	c, _ := helper.NewGuarded()
	c.Transport = nil              // want `removed`
	helper.Guarded.Transport = nil // want `removed`
	app.Client.Transport = nil     // want `removed`

	d, _ := helper.NewGuarded()
	helper.Trace(d)
	helper.Tune(d) // want `removed: Tune replaces`
}

func Leak(w http.ResponseWriter, app *helper.App, u string) {
	helper.Fail(w, helper.Annotate(app.Raw(u))) // want `leak`
	helper.Fail(w, helper.Annotate(app.Redacted(u)))
}
