package withcgo

// static const char *target(void) { return "https://api.example.com/"; }
import "C"

import "net/http"

func Get() {
	http.Get(C.GoString(C.target())) // want `unguarded`
	http.Get(C.GoString(C.target())) //safehttp:trusted the C code returns a constant
	http.Get("https://api.example.com/" + C.GoString(C.target()))
}
