// Package trustedpkg is silenced as a whole.
//
//safehttp:trusted the operator sets every URL
package trustedpkg
