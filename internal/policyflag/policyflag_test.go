package policyflag_test

import (
	"flag"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/internal/policyflag"
)

func parse(flags *policyflag.Flags, args ...string) (safehttp.Policy, error) {
	fs := flag.NewFlagSet("test", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	flags.Register(fs)
	if err := fs.Parse(args); err != nil {
		return safehttp.Policy{}, err
	}
	return flags.Policy()
}

func TestFlagsGoOnTopOfThePresetOrTheDefault(t *testing.T) {
	own := safehttp.Policy{Timeout: time.Hour, Schemes: []string{"https"}}
	for args, want := range map[string]safehttp.Policy{
		"":                                  own,
		"-schemes http":                     {Timeout: time.Hour, Schemes: []string{"http"}},
		"-timeout 1s -timeout 2s":           {Timeout: 2 * time.Second, Schemes: []string{"https"}},
		"-ports 1,2 -preset default":        {Ports: []int{1, 2}},
		"-preset default -ports 1 -ports 2": {Ports: []int{1, 2}},
	} {
		flags := &policyflag.Flags{Default: own}
		got, err := parse(flags, strings.Fields(args)...)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v; want %+v", args, got, err, want)
		}
		if again, err := flags.Policy(); err != nil || !reflect.DeepEqual(again, want) {
			t.Errorf("%q: the second call gave %+v, %v", args, again, err)
		}
	}
}

func TestErrorsNameFlags(t *testing.T) {
	for args, want := range map[string]string{
		"-preset agent":                      "-preset agent needs -allow",
		"-allow a.example,":                  "an entry is empty",
		"-allow me:pw@a.example":             "without a user name or password",
		"-deny Policy.Allow/x":               `-deny entry "Policy.Allow/x"`,
		"-schemes https -allow http://a.com": `add "http" to -schemes`,
	} {
		_, err := parse(new(policyflag.Flags), strings.Fields(args)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}
