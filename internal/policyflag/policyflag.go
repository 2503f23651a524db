// Package policyflag gives a command the flags that describe a [safehttp.Policy].
//
//	flags := policyflag.Flags{Default: myPolicy}
//	flags.Register(flag.CommandLine)
//	flag.Parse()
//	policy, err := flags.Policy()
package policyflag

import (
	"errors"
	"flag"
	"regexp"
	"strings"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/internal/policytext"
)

// Flags remembers which policy flags were given. It applies them only in
// [Flags.Policy], so that -preset may stand anywhere on the command line.
type Flags struct {
	// Default is the policy to start from when no preset is named.
	Default safehttp.Policy

	preset string
	values map[string][]string // by field name
}

// Register defines -preset in fs, and a flag for each of [policytext.Fields].
func (f *Flags) Register(fs *flag.FlagSet) {
	f.values = map[string][]string{}
	fs.Func("preset", "start from this `policy`: "+policytext.PresetNames, func(name string) error {
		f.preset = name
		_, err := policytext.Preset(name)
		return err
	})
	for _, field := range policytext.Fields {
		define := fs.Func
		if field.Kind == policytext.Switch {
			define = fs.BoolFunc
		}
		define(field.Flag(), field.Usage, func(text string) error { return f.record(field, text) })
	}
}

var passwordInList = regexp.MustCompile(`:[^/]*[^/,\s]@`)

// record checks and keeps one use of a flag. The uses of a list's flag add up.
// For any other flag, the last use counts.
func (f *Flags) record(field policytext.Field, text string) error {
	values := []string{text}
	if field.Kind == policytext.List {
		// After a split at a comma, half of a password could no longer be
		// recognized, and an error would quote it.
		if passwordInList.MatchString(text) {
			return errors.New("write it without a user name or password")
		}
		values = f.values[field.Name]
		for entry := range strings.SplitSeq(text, ",") {
			values = append(values, strings.TrimSpace(entry))
		}
	}
	f.values[field.Name] = values
	return field.Set(new(safehttp.Policy), values...)
}

// Policy returns the preset, or else Default, with the flags applied on top.
// The policy is valid. An error names flags, and not the fields of a Policy.
//
// Each call builds the policy afresh, so a command can call it again to reload.
func (f *Flags) Policy() (safehttp.Policy, error) {
	policy, err := f.build()
	if err != nil {
		return safehttp.Policy{}, err
	}
	if f.preset == "agent" && len(policy.Allow) == 0 {
		return safehttp.Policy{}, errors.New("-preset agent needs -allow")
	}
	if err := (&safehttp.Transport{Policy: policy}).Validate(); err != nil {
		return safehttp.Policy{}, errors.New(policytext.Reword(err.Error(), flagName))
	}
	return policy, nil
}

func (f *Flags) build() (policy safehttp.Policy, err error) {
	policy = f.Default
	if f.preset != "" {
		if policy, err = policytext.Preset(f.preset); err != nil {
			return policy, err
		}
	}
	for _, field := range policytext.Fields {
		if values, given := f.values[field.Name]; given {
			if err := field.Set(&policy, values...); err != nil {
				return policy, err
			}
		}
	}
	return policy, nil
}

func flagName(field policytext.Field) string { return "-" + field.Flag() }
