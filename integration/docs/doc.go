// Package docs checks the Markdown files: the README's program compiles, links
// resolve, and docs/errors.md covers every reason code.
//
// Run it with -count=1 after editing a page. The pages are outside this module,
// so the test cache does not notice when they change.
package docs
