// Package differential sends the same random load through the guard and through
// plain net/http, on an in-memory network with a fake clock. The guard must
// complete what net/http completes, deliver the same bytes, and keep to the
// bounds on sockets in docs/transport.md.
//
// Each scenario is made from a seed, which names its subtest:
//
//	go test ./integration/differential -seeds 5000
//	go test ./integration/differential -first 1234 -seeds 1 -count 20
//
// A seed fixes the load but not the order of goroutines, so a failure may need
// several runs to come back. After a panic, -v shows which seed was running.
package differential
