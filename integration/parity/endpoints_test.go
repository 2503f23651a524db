package parity

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A ServeMux cannot list its patterns, so they come from go-httpbin's source.
func endpoints(t *testing.T) (patterns []string) {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", "github.com/mccutchen/go-httpbin/v2/httpbin").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "httpbin.go"))
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`mux\.Handle(?:Func)?\("([^"]+)"`).FindAllSubmatch(source, -1) {
		patterns = append(patterns, string(match[1]))
	}
	return patterns
}

func TestEveryEndpointIsCalled(t *testing.T) {
	var called []string
	for _, c := range calls {
		called = append(called, run(t, protocols[0], nil, c).patterns...)
	}
	patterns := endpoints(t)
	for _, pattern := range patterns {
		if !slices.Contains(called, pattern) {
			t.Errorf("no call reaches %q", pattern)
		}
	}
	// The converse notices if the routes move, or are registered some other way.
	for _, pattern := range called {
		if pattern != "" && !slices.Contains(patterns, pattern) {
			t.Errorf("%q answered, but was not found in go-httpbin's source", pattern)
		}
	}
	t.Logf("%d calls reach %d endpoints", len(calls), len(patterns))
}
