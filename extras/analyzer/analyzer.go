// Package analyzer finds the HTTP clients that safehttp does not protect
// against SSRF, and the mistakes that undo its protection.
//
// Run it with the safehttp-vet command, or add [Analyzer] to any driver of
// golang.org/x/tools/go/analysis.
//
// # Checks
//
//	unguarded  a client without the guard, whose host is not a constant
//	removed    code that takes a client's guard away, or goes around it
//	policy     a constant Policy that Validate refuses
//	leak       a guarded client's error that reaches a ResponseWriter without Redact
//
// Values are followed through variables, fields and functions, in other
// packages too. Where that fails, nothing is reported.
//
// # Silencing a report
//
// This comment silences its line, or the statement or function below it.
// Before the package clause, it silences the package. The reason is required.
//
//	//safehttp:trusted the operator sets this URL
package analyzer

import (
	"reflect"

	"golang.org/x/tools/go/analysis"
)

// Analyzer runs all the checks. The Category of a report is the name of its
// check, or "trusted" for a directive that has no reason.
var Analyzer = &analysis.Analyzer{
	Name: "safehttp",
	Doc: `find HTTP clients that safehttp does not guard against SSRF

It reports clients without the guard (unguarded), code that takes the guard
away (removed), constant policies that are invalid (policy), and errors that
reach a ResponseWriter without safehttp.Redact (leak).

To silence a line, a function or a package, write //safehttp:trusted REASON.`,
	Requires: []*analysis.Analyzer{finder},
	Run: func(pass *analysis.Pass) (any, error) {
		for _, report := range pass.ResultOf[finder].([]analysis.Diagnostic) {
			pass.Report(report)
		}
		return nil, nil
	},
}

// finder does the work. It is apart from Analyzer so that the facts, which are
// private, stay out of what a driver shows or a test must expect.
var finder = &analysis.Analyzer{
	Name:       "safehttpfacts",
	Doc:        "work out what a package does with HTTP clients",
	FactTypes:  []analysis.Fact{new(summary)},
	ResultType: reflect.TypeFor[[]analysis.Diagnostic](),
	Run:        func(pass *analysis.Pass) (any, error) { return find(pass), nil },
}
