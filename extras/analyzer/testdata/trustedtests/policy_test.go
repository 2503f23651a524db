//safehttp:trusted these tests make invalid policies on purpose
package trustedtests

import "github.com/safehttp/safehttp"

var invalid = safehttp.Policy{Ports: []int{0}}
