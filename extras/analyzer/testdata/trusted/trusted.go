package trusted

import (
	"net/http"

	"github.com/safehttp/safehttp"
)

func Lines(u string) {
	http.Get(u) //safehttp:trusted the operator sets it
	http.Get(u) // want `unguarded`

	//safehttp:trusted the operator sets it
	// A comment may go on below it.
	http.Get(u)
	http.Get(u) // want `unguarded`

	//safehttp:trusted it is invalid on purpose
	_ = safehttp.Policy{
		Ports: []int{0},
	}

	//safehttp:trusted the operator sets it
	if _, err := http.Get(u); err != nil {
		http.Get(u) // want `unguarded`
	}

	// safehttp:trusted with a space, this is prose
	http.Get(u) // want `unguarded`
	//safehttp:trustedness is another word
	http.Get(u) // want `unguarded`
}

func NoReason(u string) {
	http.Get(u) //safehttp:trusted // want `unguarded` `^trusted: this directive has no reason`
}

// Function has a doc comment as well.
//
//safehttp:trusted the operator sets it
func Function(u string) {
	http.Get(u)
	func() { (&http.Client{}).Get(u) }()
	//safehttp:trusted // want `no reason`
}

func After(u string) { http.Get(u) } // want `unguarded`

var (
	allTrusted  = &http.Client{}
	halfTrusted = &http.Client{} // want `unguarded`
)

func get(u string) { http.Get(u) }

func Sends(u string) {
	allTrusted.Get(u)  //safehttp:trusted the operator sets it
	halfTrusted.Get(u) //safehttp:trusted the operator sets it
	halfTrusted.Get(u)
	get(u) //safehttp:trusted the operator sets it
}

//safehttp:trusted nothing follows this
