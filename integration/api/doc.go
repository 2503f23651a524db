// Package api checks the module's exported names against the record in api.txt.
package api
