package analyzer

// A taint says whether a value holds the text of a guarded client's error.
type taint struct {
	Raw    bool  // it does, and Redact has not seen it
	Params []int // it holds the text of these parameters
}

func (t taint) join(u taint) taint {
	return taint{Raw: t.Raw || u.Raw, Params: union(t.Params, u.Params)}
}
