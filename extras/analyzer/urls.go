package analyzer

import (
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

// urls works out the constant start of a string, a URL or a request's URL.
type urls struct {
	flow    *flow.Tracer
	facts   *facts
	known   map[flow.Node][]template
	nesting nesting
}

func newURLs(tracer *flow.Tracer, facts *facts) *urls {
	return &urls{flow: tracer, facts: facts, known: map[flow.Node][]template{}}
}

// holdsURL reports whether urls can say anything about a value of type t.
func holdsURL(t types.Type) bool {
	name := typeName(t)
	return isString(t) || name == urlType || name == requestType || name == retryableReqType
}

func isString(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsString != 0
}

// of returns the forms that n may have when the instruction use runs. use may be nil.
func (u *urls) of(n flow.Node, use ssa.Instruction) []template {
	var all []template
	for _, origin := range u.flow.Origins(n) {
		assigned, replaces := u.assignedTo(origin, use)
		all = union(all, assigned)
		if !replaces {
			all = union(all, u.ofOrigin(origin))
		}
		if len(all) > maxTemplates {
			return []template{anything}
		}
	}
	return all
}

// assignedTo returns the hosts and URLs that are assigned to a URL or a
// request. replaces is true if its first value is gone by the time of use.
func (u *urls) assignedTo(origin flow.Node, use ssa.Instruction) (assigned []template, replaces bool) {
	if u.nesting.has(origin) || isString(origin.Value.Type()) || !u.nesting.enter(origin) {
		return nil, false
	}
	defer u.nesting.leave()

	for _, field := range urlFields(origin.Value.Type()) {
		for _, w := range u.flow.WritesTo(origin, field) {
			assigned = union(assigned, u.ofWrite(w, origin))
			isConditional := use != nil && use.Parent() == w.Instr.Parent() && !flow.Dominates(w.Instr, use)
			replaces = replaces || !isConditional
		}
	}
	return assigned, replaces
}

// urlFields returns the fields that decide the host of a URL or a request.
func urlFields(t types.Type) []*types.Var {
	if typeName(t) == urlType {
		return []*types.Var{fieldNamed(t, "Host")}
	}
	if field := fieldNamed(t, "URL"); field != nil && holdsURL(t) {
		return append(urlFields(field.Type()), field)
	}
	return nil
}

// ofWrite returns the URL that results from an assignment to one of the urlFields.
func (u *urls) ofWrite(w *flow.Write, at flow.Node) []template {
	value := u.of(at.At(w.Value), w.Instr)
	if w.Field.Name() == "Host" {
		return concat([]template{"http://"}, value, []template{"/"})
	}
	return value
}

func (u *urls) ofOrigin(origin flow.Node) []template {
	if known, ok := u.known[origin]; ok {
		return known
	}
	// A string that is built from itself, as in s += part, adds no new start.
	u.known[origin] = nil
	u.known[origin] = u.evaluate(origin)
	return u.known[origin]
}

func (u *urls) evaluate(origin flow.Node) []template {
	if basic, ok := origin.Value.Type().Underlying().(*types.Basic); ok && basic.Info()&types.IsInteger != 0 {
		return []template{digits}
	}
	if index, ok := origin.Param(); ok {
		return []template{paramTemplate(index)}
	}
	switch v := origin.Value.(type) {
	case *ssa.Const:
		switch {
		case v.IsNil():
			return nil
		case v.Value != nil && v.Value.Kind() == constant.String:
			return []template{template("").plus(template(constant.StringVal(v.Value)))}
		}
	case *ssa.BinOp:
		if v.Op == token.ADD {
			return u.ofSum(origin, v)
		}
	case *ssa.UnOp:
		if field := flow.FieldOf(v); field != nil && qualifiedName(field) == "net/url.Host" {
			return hosts(u.of(origin.At(v.X.(*ssa.FieldAddr).X), v))
		}
	}
	if call, _, ok := flow.ResultOf(origin.Value); ok {
		return u.ofResult(origin, call)
	}
	if summarized := u.facts.value(origin.Value).URLs; summarized != nil {
		return summarized
	}
	return []template{anything}
}

// ofSum returns the forms of x + y. y has none if it is made from the sum itself, in a loop.
func (u *urls) ofSum(origin flow.Node, sum *ssa.BinOp) []template {
	x, y := u.of(origin.At(sum.X), sum), u.of(origin.At(sum.Y), sum)
	if len(y) == 0 {
		y = []template{anything}
	}
	return concat(x, y)
}

func (u *urls) ofResult(origin flow.Node, call flow.Call) []template {
	arg := func(index int) []template {
		if index >= len(call.Args) {
			return []template{anything}
		}
		return u.of(origin.At(call.Args[index]), call.Instr)
	}
	switch call.Name() {
	case "net/url.Parse", "net/url.ParseRequestURI", "(*net/url.URL).String", "strings.TrimSpace", "strings.ToLower":
		return arg(0)
	case "net/url.JoinPath", "(*net/url.URL).JoinPath":
		return concat(arg(0), []template{"/" + anything})
	case "(*net/url.URL).Parse", "(*net/url.URL).ResolveReference":
		if u.hasNoHost(origin.At(call.Args[1])) {
			return resolve(arg(0), []template{"./"})
		}
		return resolve(arg(0), arg(1))
	case "path.Join":
		// Its result is cleaned, so only a leading slash is sure to stay.
		if first := u.ofFirstElement(origin.At(call.Args[0])); allRooted(first) {
			return []template{"/" + anything}
		}
	case "strings.TrimSuffix", "strings.TrimRight":
		return trimSlashes(arg(0))
	case "net/http.NewRequest", retryablePath + ".NewRequest":
		return arg(1)
	case "net/http.NewRequestWithContext", retryablePath + ".NewRequestWithContext":
		return arg(2)
	case "net.JoinHostPort":
		return concat(arg(0), []template{":"}, arg(1))
	case "strconv.Itoa", "strconv.FormatInt", "strconv.FormatUint":
		return []template{digits}
	case "strings.Replace", "strings.ReplaceAll":
		return replaceInPath(arg(0), arg(1))
	case "strings.Join":
		return concat(u.ofFirstElement(origin.At(call.Args[0])), arg(1), []template{anything})
	case "(*strings.Builder).String":
		return u.ofBuilder(origin, call)
	case "fmt.Sprint":
		return u.ofSprint(u.flow.Elements(origin.At(call.Args[0])), call.Instr)
	case "fmt.Sprintf":
		return u.ofSprintf(arg(0), u.flow.Elements(origin.At(call.Args[1])), call.Instr)
	}
	summarized := u.facts.value(origin.Value).URLs
	if summarized == nil {
		return []template{anything}
	}
	var all []template
	for _, t := range summarized {
		all = union(all, t.withArgs(arg))
	}
	return all
}

// hasNoHost reports whether n is a url.URL literal that is never given a scheme or a host.
func (u *urls) hasNoHost(n flow.Node) bool {
	return !slices.ContainsFunc(u.flow.Origins(n), func(origin flow.Node) bool {
		isSet := func(name string) bool { return len(u.flow.WritesTo(origin, fieldNamed(origin.Value.Type(), name))) > 0 }
		_, isLiteral := origin.Value.(*ssa.Alloc)
		return !isLiteral || isSet("Scheme") || isSet("Host")
	})
}

// ofFirstElement returns the forms of the first element of a slice literal, or of variadic arguments.
func (u *urls) ofFirstElement(list flow.Node) []template {
	if origins := u.flow.Origins(list); len(origins) == 1 {
		literal, ok := origins[0].Value.(*ssa.Alloc)
		if elements := u.flow.Elements(list); ok && (literal.Comment == "slicelit" || literal.Comment == "varargs") && len(elements) > 0 {
			return u.of(elements[0], nil)
		}
	}
	return []template{anything}
}

// ofBuilder returns what a local strings.Builder is sure to start with.
func (u *urls) ofBuilder(at flow.Node, result flow.Call) []template {
	builder, ok := result.Args[0].(*ssa.Alloc)
	if !ok {
		return []template{anything}
	}
	var parts [][]template
	for _, use := range *builder.Referrers() {
		write, ok := use.(*ssa.Call)
		if !ok || flow.CallOf(write).Name() != "(*strings.Builder).WriteString" || !flow.Dominates(write, result.Instr) {
			break
		}
		parts = append(parts, u.of(at.At(write.Call.Args[1]), write))
	}
	return concat(append(parts, []template{anything})...)
}

func (u *urls) ofSprint(args []flow.Node, use ssa.Instruction) []template {
	var parts [][]template
	for _, arg := range args {
		parts = append(parts, u.of(arg, use))
	}
	return concat(parts...)
}

// verb matches a verb of package fmt, with the number of its argument if it has one.
var verb = regexp.MustCompile(`%(?:\[([1-9]\d?)\])?(.)`)

func (u *urls) ofSprintf(formats []template, args []flow.Node, use ssa.Instruction) []template {
	var all []template
	for _, format := range formats {
		texts := verb.Split(string(format), -1)
		parts := [][]template{{template(texts[0])}}
		next := 0
		for i, match := range verb.FindAllStringSubmatch(string(format), -1) {
			if number, err := strconv.Atoi(match[1]); err == nil {
				next = number - 1
			}
			if next >= len(args) || !strings.Contains("svd", match[2]) {
				parts = append(parts, []template{anything})
				break
			}
			parts = append(parts, u.of(args[next], use), []template{template(texts[i+1])})
			next++
		}
		all = union(all, concat(parts...))
	}
	return all
}
