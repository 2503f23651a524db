// Package layout tests the shape of the code that docs/architecture.md describes.
package layout
