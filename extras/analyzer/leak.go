package analyzer

// checkLeak reports an error from a guarded client that is written to a
// ResponseWriter. net/http puts the URL into such an error, and a network error
// names internal addresses. If a helper does the writing, its call is reported.
//
// Bad:
//
//	if _, err := client.Get(userURL); err != nil {
//		http.Error(w, err.Error(), http.StatusBadGateway)
//	}
//
// Good:
//
//	if _, err := client.Get(userURL); err != nil {
//		http.Error(w, safehttp.Redact(err).Error(), http.StatusBadGateway)
//	}
func checkLeak(c *checker) {
	if !c.taints.hasSources {
		return
	}
	for _, call := range c.flow.Program.Calls {
		if c.covers(call.Instr.Pos()) && c.responses.shownBy(call, nil).Raw {
			c.report("leak", call.Instr.Pos(), "this response shows a guarded client's error, which can hold the URL and internal addresses; pass the error through safehttp.Redact first")
		}
	}
}
