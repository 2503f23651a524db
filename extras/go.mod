module github.com/safehttp/safehttp/extras

go 1.26.0

require (
	github.com/andybalholm/brotli v1.3.0
	github.com/klauspost/compress v1.20.5
	github.com/safehttp/safehttp v0.0.0-00010101000000-000000000000
)

require (
	golang.org/x/net v0.64.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)

replace github.com/safehttp/safehttp => ../
