package preview_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/preview"
)

func ExampleClient_Get() {
	var client preview.Client // Make one and reuse it.
	card, err := client.Get(context.Background(), "https://example.com/article")
	if err != nil {
		log.Fatal(err) // The text is safe to show to whoever posted the link.
	}
	fmt.Println(card.Title)
	fmt.Println(card.Description)
	fmt.Println(card.ImageURL)
}

func ExampleClient_Validate() {
	policy := safehttp.PreviewPolicy()
	policy.Deny = []string{"*.corp.example.com"}
	client := &preview.Client{
		Transport: &safehttp.Transport{Policy: policy},
		Header:    http.Header{"User-Agent": {"ExampleChat/1.0"}, "Accept-Language": {"de, en"}},
	}
	fmt.Println(client.Validate())
	// Output: <nil>
}
