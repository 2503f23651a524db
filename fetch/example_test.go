package fetch_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/fetch"
)

func ExampleTool_Get() {
	tool := &fetch.Tool{
		Transport: &safehttp.Transport{Policy: safehttp.AgentPolicy("api.example.com/v1/")},
		Header:    http.Header{"X-Api-Key": {os.Getenv("API_KEY")}},
	}
	if err := tool.Validate(); err != nil {
		log.Fatal(err)
	}
	result, err := tool.Get(context.Background(), "https://api.example.com/v1/me")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Status, result.Body)
}

func ExampleTool_Do() {
	tool := &fetch.Tool{Transport: &safehttp.Transport{Policy: safehttp.AgentPolicy("api.example.com")}}
	arguments := []byte(`{"url": "https://api.example.com/", "follow_redirects": true}`) // from the model

	var req fetch.Request
	if err := req.UnmarshalJSON(arguments); err != nil {
		fmt.Println(err) // The text of every error can go back to the model.
		return
	}
	result, err := tool.Do(context.Background(), req)
	if err != nil {
		fmt.Println(err)
		return
	}
	if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
		log.Fatal(err)
	}
}

func ExampleTool_Text() {
	tool := &fetch.Tool{Transport: &safehttp.Transport{Policy: safehttp.AgentPolicy("docs.example.com")}}
	page, err := tool.Text(context.Background(), "https://docs.example.com/guide", 5000)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(page.Title)
	fmt.Println(page.Text)
}

func ExampleRequestSchema() {
	tool := &fetch.Tool{Transport: &safehttp.Transport{Policy: safehttp.AgentPolicy("api.example.com")}}
	definition := struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		InputSchema json.RawMessage `json:"input_schema"`
	}{"fetch", "Makes an HTTP request.\n" + tool.Describe(), fetch.RequestSchema()}
	if err := json.NewEncoder(os.Stdout).Encode(definition); err != nil {
		log.Fatal(err)
	}
}

func ExampleTool_Describe() {
	tool := &fetch.Tool{Transport: &safehttp.Transport{Policy: safehttp.AgentPolicy("*.example.com", "example.org/docs/")}}
	fmt.Println(tool.Describe())
	// Output:
	// Allowed URLs: *.example.com, example.org/docs/ (a path includes all below it; *. means any subdomain)
	// Schemes: https
	// URL syntax: percent-encode spaces and non-ASCII characters; a path cannot have . or .. segments, \, ;, %2F, %5C or %25
	// Methods: GET
	// Redirects: at most 5, within the same origin
	// Response body: cut after at most 1048576 bytes
	// Time: at most 10 seconds
}
