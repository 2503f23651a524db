module github.com/safehttp/safehttp/examples

go 1.26.0

require github.com/safehttp/safehttp v0.0.0

require (
	github.com/modelcontextprotocol/go-sdk v1.8.0 // indirect
	github.com/standard-webhooks/standard-webhooks/libraries v1.3.0 // indirect
)

replace github.com/safehttp/safehttp => ../
