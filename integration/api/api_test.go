package api

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const record = "../../api.txt"

var update = flag.Bool("update", false, "add new names to api.txt")

// A line of the record is never removed or changed, since a program may rely on it.
func TestAPI(t *testing.T) {
	data, err := os.ReadFile(record)
	if err != nil {
		t.Fatal(err)
	}
	recorded, current := slices.Collect(strings.Lines(string(data))), currentAPI(t)
	for _, line := range recorded {
		if !slices.Contains(current, line) {
			t.Errorf("incompatible change: this is gone or different: %s", line)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(record, []byte(strings.Join(current, "")), 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range current {
		if !slices.Contains(recorded, line) {
			t.Errorf("not recorded; if it can be kept for good, run with -update: %s", line)
		}
	}
}

func currentAPI(t *testing.T) (lines []string) {
	list := exec.Command("go", "list", "-export", "-f", `{{if ne .Name "main"}}{{.ImportPath}} {{.Export}}{{end}}`, "./...", "./extras/...")
	list.Dir, list.Stderr = "../..", os.Stderr
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		path, export, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.Contains(path, "/internal/") {
			continue
		}
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) {
			return os.Open(export) //nolint:gosec // The go command named it.
		}).Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if obj := pkg.Scope().Lookup(name); obj.Exported() {
				for _, feature := range features(obj) {
					lines = append(lines, pkg.Name()+"."+name+feature+"\n")
				}
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// features lists what a program can rely on in obj. An interface is one
// feature, because a new method would break its implementations.
func features(obj types.Object) (list []string) {
	switch obj := obj.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %s", text(obj.Type()), obj.Val().ExactString())}
	case *types.Var:
		return []string{" var " + text(obj.Type())}
	case *types.Func:
		return []string{" " + text(obj.Type())}
	}
	typ := obj.Type()
	if s, ok := typ.Underlying().(*types.Struct); ok {
		list = append(list, " type struct")
		for i := range s.NumFields() {
			if f := s.Field(i); f.Exported() {
				list = append(list, strings.TrimSpace(fmt.Sprintf(".%s field %s %s", f.Name(), text(f.Type()), s.Tag(i))))
			}
		}
	} else {
		list = append(list, " type "+text(typ.Underlying()))
	}
	for m := range types.NewMethodSet(types.NewPointer(typ)).Methods() {
		receiver := "pointer"
		if types.NewMethodSet(typ).Lookup(obj.Pkg(), m.Obj().Name()) != nil {
			receiver = "value"
		}
		if m.Obj().Exported() {
			list = append(list, fmt.Sprintf(".%s %s method %s", m.Obj().Name(), receiver, text(m.Type())))
		}
	}
	return list
}

// text prints a type without the names of its parameters, which may change.
func text(typ types.Type) string {
	if sig, ok := typ.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var vars []*types.Var
			for v := range tuple.Variables() {
				vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(vars...)
		}
		typ = types.NewSignatureType(nil, nil, nil, unnamed(sig.Params()), unnamed(sig.Results()), sig.Variadic())
	}
	return types.TypeString(typ, (*types.Package).Name)
}
