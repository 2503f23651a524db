package policyfile_test

import (
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/policyfile"
)

func ExampleParse() {
	policy, err := policyfile.Parse([]byte(`
preset: webhook
deny: ["*.internal.example"]
timeout: 10s
`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(policy.Deny, policy.Timeout)

	_, err = policyfile.Parse([]byte(`{"alow": ["api.example.com"]}`))
	fmt.Println(err)
	// Output:
	// [*.internal.example] 10s
	// policyfile: line 1: unknown key "alow": write "allow"
}

// This program loads its policy at start-up, and again on each SIGHUP.
func ExampleLoad() {
	policy, err := policyfile.Load("policy.yaml")
	if err != nil {
		log.Fatal(err)
	}
	guard := &safehttp.Transport{Policy: policy}

	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for range hangups {
			policy, err := policyfile.Load("policy.yaml")
			if err == nil {
				err = guard.SetPolicy(policy)
			}
			if err != nil {
				log.Printf("keeping the old policy: %v", err)
			}
		}
	}()

	resp, err := guard.Client().Get("https://example.com/")
	if err != nil {
		fmt.Println(safehttp.Redact(err))
		return
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
}
