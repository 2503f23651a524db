package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/safehttp/safehttp"
)

// A commandLine holds the flags that both commands take.
type commandLine struct {
	*flag.FlagSet
	synopsis string
	policy   policyFlags
	json     bool
}

func newCommandLine(synopsis string) *commandLine {
	c := &commandLine{FlagSet: flag.NewFlagSet("safehttp", flag.ContinueOnError), synopsis: synopsis}
	c.SetOutput(io.Discard) // Its messages quote arguments, which may hold a password.
	c.policy.register(c.FlagSet)
	c.BoolVar(&c.json, "json", false, "print one JSON object a line")
	return c
}

// parse returns the arguments that are not flags, wherever they stand. If it
// has printed help, the error is flag.ErrHelp.
func (c *commandLine) parse(sys system, args []string) ([]string, error) {
	var operands []string
	for len(args) > 0 {
		err := c.Parse(args)
		if errors.Is(err, flag.ErrHelp) {
			_, _ = fmt.Fprintf(sys.stdout, "%s\n\nFlags:\n", c.synopsis)
			c.SetOutput(sys.stdout)
			c.PrintDefaults()
			return nil, err
		}
		if err != nil {
			return nil, usageError{err}
		}
		rest := c.Args()
		if used := len(args) - len(rest); len(rest) == 0 || used > 0 && args[used-1] == "--" {
			return append(operands, rest...), nil
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
	return operands, nil
}

// fileVar defines a flag that names one file. It refuses a second name, and an
// empty one from an unset shell variable, where flag.StringVar would take either.
func (c *commandLine) fileVar(name *string, flagName, usage string) {
	c.Func(flagName, usage, func(s string) error {
		if s == "" || *name != "" {
			return errors.New("give one file name")
		}
		*name = s
		return nil
	})
}

// guard returns the unused transport that the flags describe, and its effective policy.
func (c *commandLine) guard(sys system) (*safehttp.Transport, safehttp.Policy, error) {
	policy := c.policy.build()
	if c.policy.preset == "agent" && len(policy.Allow) == 0 {
		return nil, policy, usagef("-preset agent needs -allow")
	}
	// EffectivePolicy freezes a transport, and the caller may still set a hook.
	effective, err := (&safehttp.Transport{Policy: policy}).EffectivePolicy()
	if err != nil {
		return nil, policy, usagef("%s", inFlagTerms.Replace(err.Error()))
	}
	return sys.transport(policy), effective, nil
}

// inFlagTerms rewords a configuration error for someone who wrote flags, not a Policy.
var inFlagTerms = strings.NewReplacer(
	"safehttp: ", "",
	"Policy.AllowPrivate", "-allow-private",
	"Policy.Allow", "-allow",
	"Policy.Deny", "-deny",
	"Policy.Schemes", "-schemes",
	"Policy.Ports", "-ports",
	"Policy.StrictURLs", "-strict-urls",
)
