package pipeline_test

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/pipe/pipe/"

// api lists what other modules can use: all that is exported, and the members of the internal types that it mentions.
type api struct {
	lines []string
	seen  map[*types.TypeName]bool
}

func (a *api) add(prefix string, object types.Object) {
	if object.Exported() {
		text := object.Type().String()
		if _, isType := object.(*types.TypeName); isType {
			text = "type " + types.Unalias(object.Type()).String()
		}
		a.lines = append(a.lines, strings.ReplaceAll(fmt.Sprintf("%s.%s %s", prefix, object.Name(), text), module, ""))
		a.follow(object.Type())
	}
}

func (a *api) follow(t types.Type) {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if name := t.Obj(); name.Pkg() != nil && strings.HasPrefix(name.Pkg().Path(), module) && !a.seen[name] {
			a.seen[name] = true
			a.members(name.Pkg().Path()+"."+name.Name(), t.Origin())
		}
	case *types.Signature:
		for _, v := range slices.AppendSeq(slices.Collect(t.Params().Variables()), t.Results().Variables()) {
			a.follow(v.Type())
		}
	case interface{ Elem() types.Type }:
		a.follow(t.Elem())
	}
}

func (a *api) members(prefix string, t *types.Named) {
	for method := range t.Methods() {
		a.add(prefix, method)
	}
	switch t := t.Underlying().(type) {
	case *types.Struct:
		for field := range t.Fields() {
			a.add(prefix, field)
		}
	case *types.Interface:
		for method := range t.Methods() {
			a.add(prefix, method)
		}
	default:
		a.follow(t)
	}
}

// A line may be added to testdata/api.txt, with -update, but once released it may never change or go.
func TestTheExportedAPIIsAsPromised(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedTypes | packages.NeedName},
		module+"pipeline", module+"stages", module+"devices", module+"schema")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("the packages do not load: ", err)
	}
	a := api{seen: map[*types.TypeName]bool{}}
	for _, p := range loaded {
		for _, name := range p.Types.Scope().Names() {
			a.add(p.PkgPath, p.Types.Scope().Lookup(name))
		}
	}
	slices.Sort(a.lines)
	p := project{t, "testdata", "cpu"}
	if flag.Lookup("update").Value.String() == "true" {
		p.check(os.WriteFile(p.path("api.txt"), []byte(strings.Join(a.lines, "\n")+"\n"), 0o666))
	}
	promised := strings.Split(strings.TrimSpace(p.read("api.txt")), "\n")
	for _, line := range slices.Concat(promised, a.lines) {
		if was, is := slices.Contains(promised, line), slices.Contains(a.lines, line); was != is {
			t.Errorf("promised: %v, exported: %v: %s", was, is, line)
		}
	}
}
