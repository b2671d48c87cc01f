package schema

import (
	"slices"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema/internal/tree"
)

// resolveVars returns the variables that the files and the overrides give, and reports those that are wrong.
func resolveVars(files []*tree.Node, overrides []Override, faults *Faults) *scope {
	vars := newScope(nil)
	pairs := mergeVars(files, overrides, faults)
	for _, p := range pairs {
		if !variableName.MatchString(p.Key.Text) {
			faults.Errorf(Place{pos: p.Key.Pos}, "%q cannot name a variable; use letters, digits and _, starting with a letter", truncate(p.Key.Text))
		}
		vars.bind(p.Key.Text, p.Value, vars)
	}
	size := 0
	for _, p := range pairs {
		resolved := vars.lookup(p.Key.Text, p.Key.Pos)
		if size += resolved.Size(); size > tree.MaxNodes {
			refuseAll(vars, tree.NewInvalid(p.Key.Pos, tree.TooLarge), faults)
			break
		}
		resolved.Walk(func(leaf *tree.Node) { faults.report(leaf) })
	}
	return vars
}

// refuseAll makes every variable stand for one problem.
func refuseAll(vars *scope, problem *tree.Node, faults *Faults) {
	faults.report(problem)
	for _, b := range vars.bindings {
		b.resolved = problem
	}
}

func mergeVars(files []*tree.Node, overrides []Override, faults *Faults) []tree.Pair {
	m := merger{faults: faults}
	var vars *tree.Node
	for _, file := range files {
		if own := file.Get(varsKey); own != nil {
			vars = m.merge(untyped, vars, own)
		}
	}
	for _, o := range overrides {
		if o.value != nil && o.path[0] == varsKey {
			warnIfUnused(o, vars, files, overrides, faults)
			vars = setter{m, o}.set(untyped, vars, 1)
		}
	}
	if vars == nil {
		return nil
	}
	if vars.Kind == tree.Scalar || vars.Kind == tree.List {
		faults.Errorf(Place{pos: vars.Pos}, "vars needs a mapping such as {batch: 32}, not %s", describeNode(vars))
	}
	return vars.Pairs
}

// warnIfUnused catches a misspelt name in an override of a variable, which would otherwise silently change nothing.
func warnIfUnused(o Override, vars *tree.Node, files []*tree.Node, overrides []Override, faults *Faults) {
	if len(o.path) < 2 {
		return
	}
	var defined []string
	if vars != nil {
		for _, p := range vars.Pairs {
			defined = append(defined, p.Key.Text)
		}
	}
	used := map[string]bool{}
	for _, file := range files {
		mentions(file, used)
	}
	for _, other := range overrides {
		if other.value != nil {
			mentions(other.value, used)
		}
	}
	if name := o.path[1]; !used[name] && !slices.Contains(defined, name) {
		faults.NamedWarnf(warning.UnusedVariable, Place{pos: o.pos}, "the spec neither defines nor uses the variable %q%s", name, Suggest(name, defined))
	}
}
