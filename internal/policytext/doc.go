// Package policytext knows how people write a [safehttp.Policy]: the name of
// each field and preset, and the spelling of each value. Everything that reads
// a policy from text uses it, so that a value means the same everywhere.
package policytext
