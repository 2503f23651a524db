package reader_test

import (
	"context"
	"fmt"
	"log"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/extras/reader"
	"github.com/safehttp/safehttp/fetch"
)

// This example prints a long page part by part.
func ExampleReader_Read() {
	r := &reader.Reader{Tool: &fetch.Tool{Transport: &safehttp.Transport{}}}
	req := reader.Request{URL: "https://example.com/article"}
	for {
		page, err := r.Read(context.Background(), req)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(page.Markdown)
		if page.NextOffset == 0 {
			break
		}
		req.Offset = page.NextOffset
	}
}
