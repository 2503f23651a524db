// Package hook lets package inforce see inside a Transport without a new exported
// method. The root package sets the variable, so this one cannot name its types.
package hook

// Inspect takes a *safehttp.Transport. It returns the *safehttp.Policy in force,
// and whether the configuration is frozen.
var Inspect func(transport any) (policy any, frozen bool, err error)
