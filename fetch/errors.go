package fetch

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/safehttp/safehttp"
)

// badArgument returns a refusal from which a model can correct its call.
func badArgument(format string, args ...any) error {
	return &safehttp.Error{Reason: safehttp.ReasonInvalidArgument, Message: fmt.Sprintf(format, args...)}
}

// list formats items for a message.
func list(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }
