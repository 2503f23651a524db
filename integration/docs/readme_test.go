package docs

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The program is built but not run, because it uses the real network.
func TestReadmeProgramCompiles(t *testing.T) {
	programs := slices.DeleteFunc(readPage(t, repo, "README.md").goBlocks, func(block string) bool {
		return !strings.HasPrefix(block, "package main\n")
	})
	if len(programs) != 1 {
		t.Fatalf("the README has %d complete programs, want 1", len(programs))
	}
	dir := t.TempDir()
	source := filepath.Join(dir, "main.go")
	if err := os.WriteFile(source, []byte(programs[0]), 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-o", dir, source) //nolint:gosec // The test chose both paths.
	build.Dir = repoDir
	if out, err := build.CombinedOutput(); err != nil {
		t.Errorf("go build: %v\n%s", err, out)
	}
}

func TestReadmeLinksToEveryPage(t *testing.T) {
	names, err := fs.Glob(repo, "docs/*.md")
	if err != nil || len(names) == 0 {
		t.Fatalf("no pages were found: %v", err)
	}
	links := readPage(t, repo, "README.md").links
	for _, name := range names {
		if !slices.Contains(links, name) {
			t.Errorf("add %s to the README's table", name)
		}
	}
}
