package media

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/safehttp/safehttp"
)

const bucketScheme = "gs://"

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

// dotSegment finds "." or ".." in a path, plain or escaped. Whoever is handed
// the link may turn it into https://storage.googleapis.com/bucket/object, where
// ".." leads to another bucket.
var dotSegment = func() *regexp.Regexp {
	const slash, dot = `[/\\]|%(25)*(2f|5c)`, `\.|%(25)*2e`
	return regexp.MustCompile(`(?i)(^|` + slash + `)(` + dot + `){1,2}(` + slash + `|[;?#]|$)`)
}()

func parseBuckets(entries []string) ([]string, error) {
	var buckets []string
	for _, entry := range entries {
		name := strings.TrimSpace(entry)
		if !bucketName.MatchString(name) {
			return nil, entryError("Downloader.Buckets", entry, "write the bucket's name alone, in lower case")
		}
		buckets = append(buckets, name)
	}
	return buckets, nil
}

func isBucketLink(rawURL string) bool { return strings.HasPrefix(rawURL, bucketScheme) }

// checkBucketLink judges the link as it is written, since that is how it is passed on.
func (c *config) checkBucketLink(rawURL string) error {
	bucket, object, _ := strings.Cut(strings.TrimPrefix(rawURL, bucketScheme), "/")
	switch {
	case c.maxURLLength != safehttp.NoLimit && len(rawURL) > c.maxURLLength:
		return &safehttp.Error{Reason: safehttp.ReasonURLTooLong, Message: "the URL is too long", Hint: "raise Policy.MaxURLLength"}
	case !slices.Contains(c.buckets, bucket):
		return &safehttp.Error{Reason: safehttp.ReasonNotAllowed, Message: "the bucket is not allowed", Hint: "list it in Downloader.Buckets"}
	case object == "" || strings.ContainsFunc(object, unicode.IsControl):
		return &safehttp.Error{Reason: safehttp.ReasonInvalidURL, Message: "the URL is not valid: it must have the form gs://bucket/object"}
	case dotSegment.MatchString(object):
		return &safehttp.Error{Reason: safehttp.ReasonPathTraversal, Message: `the object's name must not have a "." or ".." segment`}
	}
	return nil
}
