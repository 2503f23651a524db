// Package proxybench sets package egress beside Stripe's smokescreen. It needs
// Linux. docs/performance.md has the figures and the method.
//
//	go test -run '^$' -bench . -count 6 ./integration/proxybench
package proxybench
