package analyzer_test

import (
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/safehttp/safehttp/extras/analyzer"
)

// The programs in testdata are only analyzed, and never run. They are loaded
// together, because type-checking the libraries that they share takes most of the time.
func TestAnalyzer(t *testing.T) {
	dir := analysistest.TestData()
	downloadLibraries(t, dir)
	packages := []string{
		"./unguarded", "./hosts", "./defaults",
		"./removed", "./traps",
		"./policy",
		"./leak",
		"./trusted", "./trustedpkg", "./trustedtests",
		"./helper", "./across",
		"./language",
	}
	if build.Default.CgoEnabled {
		packages = append(packages, "./withcgo")
	}
	for _, result := range analysistest.Run(t, dir, analyzer.Analyzer, packages...) {
		for _, report := range result.Action.Diagnostics {
			if want := report.Category + ": "; report.Category == "" || report.Message[:len(want)] != want {
				t.Errorf("%q has the category %q", report.Message, report.Category)
			}
		}
	}
}

// downloadLibraries fills the module cache, which analysistest does not do.
func downloadLibraries(t *testing.T, dir string) {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-test", "./...")
	list.Dir = dir
	list.Env = append(os.Environ(), "GOWORK="+filepath.Join(dir, "go.work"))
	if out, err := list.CombinedOutput(); err != nil {
		t.Fatalf("go list: %v\n%s", err, out)
	}
}
