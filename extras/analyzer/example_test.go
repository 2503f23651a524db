package analyzer_test

import (
	"golang.org/x/tools/go/analysis/multichecker"
	"golang.org/x/tools/go/analysis/passes/httpresponse"

	"github.com/safehttp/safehttp/extras/analyzer"
)

// This is the main function of a linter that runs safehttp's checks beside others.
func Example() {
	multichecker.Main(analyzer.Analyzer, httpresponse.Analyzer)
}
