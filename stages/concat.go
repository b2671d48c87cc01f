package stages

import (
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/sample"
)

type concat struct{ partList }

func (*concat) check(c *compiler, _ schema.Place, j *combination) bool {
	for i, part := range j.parts[:len(j.parts)-1] {
		if part.dataset.length == Endless {
			c.faults.Errorf(part.spec.Place, "part %d repeats for ever, so the next would never start; move repeat to the dataset's own stages, or use mix", i)
			return false
		}
	}
	j.length = j.total()
	return c.unifyFields(j)
}

func (*concat) join(c *compiler, j *combination, plans []flow.Plan) {
	if c.env.Part.splits() {
		c.dataset.length = c.splitParts(j, plans)
	}
	c.dataset.plan.Concat(plans, j.notes(), j.scales())
}

// unifyFields finds the types of fields that every part must have. An axis on which they differ becomes one that varies.
func (c *compiler) unifyFields(j *combination) (fit bool) {
	j.fields, fit = slices.Clone(j.parts[0].ops.Fields), true
	names := sample.Names(j.fields)
	for i, part := range j.parts {
		own := sample.Names(part.ops.Fields)
		if !slices.Equal(slices.Sorted(slices.Values(own)), slices.Sorted(slices.Values(names))) {
			c.faults.Errorf(part.spec.Place, "part %d has the fields %s, but part 0 has %s; give all parts of %s the same ones",
				i, strings.Join(own, ", "), strings.Join(names, ", "), j.kind)
			fit = false
			continue
		}
		for _, f := range part.ops.Fields {
			common := &j.fields[slices.Index(names, f.Name)].Type
			if t, fix := unify(*common, f.Type); fix != "" {
				c.faults.Errorf(part.spec.Place, "field %q is %v in part %d, but %v before it; %s", f.Name, f.Type, i, *common, fix)
				fit = false
			} else {
				*common = t
			}
		}
	}
	return fit
}

// unify gives a type that holds the values of both, or else what to do.
func unify(a, b tensor.Type) (_ tensor.Type, fix string) {
	switch {
	case a.DType != b.DType:
		return a, "scale or cast it alike in each part's stages"
	case len(a.Shape) != len(b.Shape):
		return a, "add a reshape to the part's stages"
	case len(a.Shape) > 1 && a.Shape.Last() != b.Shape.Last():
		return a, "give it the same channels in each part"
	}
	a.Shape = slices.Clone(a.Shape)
	for axis, n := range b.Shape {
		if a.Shape[axis] != n {
			a.Shape[axis] = tensor.Unknown
		}
	}
	return a, ""
}
