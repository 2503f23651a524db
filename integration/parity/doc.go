// Package parity checks that the guard changes nothing about a request that it
// allows, by comparing a guarded client with a plain one on go-httpbin.
package parity
