package analyzer

import (
	"slices"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

const (
	// maxNesting bounds how many values, one inside another, are followed.
	maxNesting = 8
	// maxNested bounds the values that are followed for one answer. If a loop can
	// put n of them inside each other in any order, there are n! ways through them.
	maxNested = 2000
)

// A nesting holds the values that are being worked out, each for the one before it.
type nesting struct {
	active  []flow.Node
	entered int // since active was last empty
}

func (n *nesting) isEmpty() bool { return len(n.active) == 0 }

func (n *nesting) has(value flow.Node) bool { return slices.Contains(n.active, value) }

// enter adds value, unless a bound is reached. If it does, leave must follow.
func (n *nesting) enter(value flow.Node) bool {
	if n.isEmpty() {
		n.entered = 0
	}
	if len(n.active) >= maxNesting || n.entered >= maxNested {
		return false
	}
	n.entered++
	n.active = append(n.active, value)
	return true
}

func (n *nesting) leave() { n.active = n.active[:len(n.active)-1] }
