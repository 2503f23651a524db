// Safehttp asks a guarded client for its verdict on URLs, and downloads through one.
//
// Usage:
//
//	safehttp check [flags] URL...
//	safehttp check [flags] -f FILE
//	safehttp get [flags] URL
//
// Check prints the verdict on each URL, with the reason, the address, the rule
// and the flag that would change it. It makes no connection. Get downloads one
// URL to standard output, or to the file that -o names.
//
// The exit status is 0 if all was allowed, 1 for a refusal, 2 for a mistake in
// the command line and 3 for a failure. Run "safehttp help check" or
// "safehttp help get" for the flags.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/safehttp/safehttp"
)

const usage = `Usage:
  safehttp check [flags] URL...   say whether the guard allows each URL, and why
  safehttp check [flags] -f FILE  do so for a list with one URL a line
  safehttp get [flags] URL        download a URL through the guard
  safehttp help check|get         list a command's flags

Exit status: 0 allowed, 1 refused, 2 usage, 3 failed.
`

type exitStatus int

const (
	exitAllowed exitStatus = iota
	exitRefused
	exitUsage
	exitFailed
)

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// A system is all that a command knows of the world.
type system struct {
	stdin          io.Reader
	stdout, stderr stream
	transport      func(safehttp.Policy) *safehttp.Transport
}

type stream struct {
	io.Writer
	terminal bool
}

func main() {
	runProcess(func(p safehttp.Policy) *safehttp.Transport { return &safehttp.Transport{Policy: p} })
}

// runProcess runs the process's command line on the given network, and exits.
func runProcess(transport func(safehttp.Policy) *safehttp.Transport) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends even a write that is stuck.
	open := func(f *os.File) stream { return stream{f, term.IsTerminal(int(f.Fd()))} }
	os.Exit(int(run(ctx, system{os.Stdin, open(os.Stdout), open(os.Stderr), transport}, os.Args[1:])))
}

func run(ctx context.Context, sys system, args []string) exitStatus {
	status, err := dispatch(ctx, sys, args)
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return status
	}
	_, _ = fmt.Fprintln(sys.stderr, "safehttp:", escape(hidePasswords(err.Error(), args)))
	if errors.As(err, new(usageError)) {
		_, _ = fmt.Fprintln(sys.stderr, `Run "safehttp help" for usage.`)
		return exitUsage
	}
	return exitFailed
}

func dispatch(ctx context.Context, sys system, args []string) (exitStatus, error) {
	if len(args) == 0 {
		_, err := io.WriteString(sys.stderr, usage)
		return exitUsage, err
	}
	switch command, args := args[0], args[1:]; command {
	case "check":
		return runCheck(ctx, sys, args)
	case "get":
		return runGet(ctx, sys, args)
	case "help", "-h", "-help", "--help":
		if len(args) > 0 && (args[0] == "check" || args[0] == "get") {
			return dispatch(ctx, sys, []string{args[0], "-h"})
		}
		_, err := io.WriteString(sys.stdout, usage)
		return exitAllowed, err
	default:
		return exitUsage, usagef("unknown command %q; begin with check or get", command)
	}
}
