// Package bench holds the benchmarks that set safehttp beside plain net/http
// and two other guards. docs/performance.md has the figures and the method.
package bench
