package docs

import (
	"errors"
	"io/fs"
	"regexp"
	"testing"

	"github.com/safehttp/safehttp"
)

func TestErrorsPageCoversEveryReason(t *testing.T) {
	rows := map[safehttp.Reason]row{}
	for _, r := range readPage(t, repo, "docs/errors.md").rows {
		if code, ok := r.cells["Reason"]; ok {
			rows[safehttp.Reason(code)] = r
		}
	}
	for _, reason := range reasons(t) {
		r, ok := rows[reason]
		if !ok {
			t.Errorf("docs/errors.md has no row for %s", reason)
			continue
		}
		delete(rows, reason)

		err := &safehttp.Error{Reason: reason}
		if r.cells["Fix"] == "" {
			t.Errorf("%s has no fix", reason)
		}
		if blocked := errors.Is(err, safehttp.ErrBlocked); blocked != (r.section == "Refusals") {
			t.Errorf("%s is under %q, but errors.Is(err, ErrBlocked) is %t", reason, r.section, blocked)
		}
		// A cell may also state a condition, which a reason alone cannot confirm.
		retry := r.cells["Retry"]
		if (retry == "yes" || retry == "no") && err.RetryableError() != (retry == "yes") {
			t.Errorf("%s has %q under Retry, but RetryableError is %t", reason, retry, err.RetryableError())
		}
	}
	for reason := range rows {
		t.Errorf("docs/errors.md has a row for %s, which api.txt does not list as a Reason", reason)
	}
}

// reasons returns the value of every Reason constant. It reads them from
// api.txt, which the test in integration/api keeps complete.
func reasons(t *testing.T) (all []safehttp.Reason) {
	t.Helper()
	record, err := fs.ReadFile(repo, "api.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(` const safehttp\.Reason = "(.+)"`).FindAllSubmatch(record, -1) {
		all = append(all, safehttp.Reason(match[1]))
	}
	if len(all) == 0 {
		t.Fatal("api.txt lists no Reason constants")
	}
	return all
}
