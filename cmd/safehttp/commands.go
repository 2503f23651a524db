package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// A command is what the first argument names. Its run function gets the other
// arguments, and must print the command's flags when they are "-h".
type command struct {
	name, arguments, summary string
	run                      func(ctx context.Context, sys system, args []string) (exitStatus, error)
}

// commands is in the order in which "safehttp help" lists them.
var commands = []command{
	{"check", "[flags] URL... | -f FILE", "say whether the guard allows each URL, and why", runCheck},
	{"get", "[flags] URL", "download a URL through the guard", runGet},
	{"preview", "[flags] URL", "print the link preview card for a URL", runPreview},
	{"proxy", "[flags]", "serve an HTTP proxy that applies the policy", runProxy},
	{"exec", "[flags] -- COMMAND...", "run a program whose only way out is that proxy", runExec},
}

func findCommand(name string) (command, bool) {
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == name })
	if i < 0 {
		return command{}, false
	}
	return commands[i], true
}

func dispatch(ctx context.Context, sys system, args []string) (exitStatus, error) {
	if len(args) == 0 {
		return exitUsage, writeUsage(sys.stderr)
	}
	name, args := args[0], args[1:]
	if c, ok := findCommand(name); ok {
		return c.run(ctx, sys, args)
	}
	if !slices.Contains([]string{"help", "-h", "-help", "--help"}, name) {
		return exitUsage, usagef("unknown command %q", name)
	}
	if len(args) > 0 {
		if c, ok := findCommand(args[0]); ok {
			return c.run(ctx, sys, []string{"-h"})
		}
	}
	return exitAllowed, writeUsage(sys.stdout)
}

func writeUsage(w io.Writer) error {
	text := "Usage:\n"
	for _, c := range commands {
		text += fmt.Sprintf("  safehttp %s %s\t%s\n", c.name, c.arguments, c.summary)
	}
	text += "  safehttp help COMMAND\tlist a command's flags\n"
	text += "\nExit status: 0 allowed, 1 refused, 2 usage, 3 failed.\n"

	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	if _, err := io.WriteString(table, text); err != nil {
		return err
	}
	return table.Flush()
}
