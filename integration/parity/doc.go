// Package parity checks that the guard changes nothing about a request that it
// allows, by comparing a guarded client with a plain one on go-httpbin. Under
// CompatPolicy it also compares redirects, and tests each documented difference.
package parity
