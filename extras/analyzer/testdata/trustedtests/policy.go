package trustedtests

import "github.com/safehttp/safehttp"

var Policy = safehttp.Policy{Ports: []int{0}} // want `policy`
