package analyzer

import (
	"go/ast"
	"go/constant"
	"go/types"
	"reflect"
	"testing"

	"github.com/safehttp/safehttp"
)

// The policy check would skip a field of a new type in silence.
func TestEveryPolicyFieldCanBeSet(t *testing.T) {
	c := &constants{info: &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}}
	var samples []ast.Expr
	for _, value := range []constant.Value{constant.MakeBool(true), constant.MakeInt64(1), constant.MakeString("a")} {
		literal := new(ast.BasicLit)
		c.info.Types[literal] = types.TypeAndValue{Value: value}
		samples = append(samples, literal, &ast.CompositeLit{Elts: []ast.Expr{literal}})
	}
	for field, target := range reflect.ValueOf(new(safehttp.Policy)).Elem().Fields() {
		isSet := false
		for _, sample := range samples {
			isSet = isSet || c.set(target, sample) && !target.IsZero()
		}
		if !isSet {
			t.Errorf("no constant sets Policy.%s, a %s", field.Name, field.Type)
		}
	}
}
