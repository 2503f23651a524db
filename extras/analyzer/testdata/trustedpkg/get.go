package trustedpkg

import "net/http"

func Get(u string) { http.Get(u) }
