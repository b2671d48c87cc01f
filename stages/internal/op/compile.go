package op

import (
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/recipe"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Compiler infers the types of a dataset's fields through its ops, one list of ops after another.
type Compiler struct {
	Faults *schema.Faults
	// Fields are the output of the ops so far. After a fault, either the whole list is nil or a field's DType is
	// Invalid, and what is no longer known is not checked.
	Fields []sample.Field
	// Ranges has what is known of the fields' values beyond their types, by name. See [Compiler.Range].
	Ranges map[string]sample.Range
	// Gaps finds a field's values that stand for no data. It has only the fields in which no op may have replaced them.
	Gaps map[string]func() sample.Gaps
	// Pruned says that the ops have been through Prune, so that their options may name fields that are gone.
	Pruned bool
	// Batched says that the ops come after a batch stage.
	Batched bool
	// RandomOps counts the random ops so far.
	RandomOps int
	// Moments lists the means and deviations that the normalize ops so far need to have measured.
	Moments []*Moments
	// Recipes has what preprocess need not read again, by the model's place. Unless it is nil, it gains what is read.
	Recipes map[string]recipe.Recipe

	volumes []string // the fields that are [depth, height, width] for as long as they have three axes
}

// site is one use of an op: its place in a spec, and the field that it is applied to.
type site struct {
	compiler *Compiler
	op       schema.Component[Op]
	step     *step
	before   []sample.Field // the fields before the op
}

// preparer is an Op that has checks or set-up to do at each site, besides giving its output's type.
type preparer interface {
	prepare(s site) (ok bool)
}

// Compile checks ops and reports every fault. The chain is valid only if there was none.
func (c *Compiler) Compile(ops []schema.Component[Op]) Chain {
	chain := Empty(c.Fields)
	for _, o := range ops {
		if o.Value == nil || o.Broken() {
			c.skipBroken(o)
		} else if c.Fields != nil {
			steps := c.compileOp(o, len(chain.Kinds))
			if scaling, ok := c.scalingAfter(steps); ok {
				o.Value = scaling
				steps = append(steps, c.compileOp(o, len(chain.Kinds))...)
			}
			chain.steps = append(chain.steps, steps...)
		}
		chain.Kinds = append(chain.Kinds, o.Kind)
	}
	chain.Out = c.Fields
	return chain
}

// Failed reports whether a fault has left a field's type unknown.
func (c *Compiler) Failed() bool {
	return c.Fields == nil || slices.ContainsFunc(c.Fields, func(f sample.Field) bool { return f.Type.DType == tensor.Invalid })
}

// Forget stops checking the types of the named fields, or of all fields if none is named.
// It is called when something faulty might have changed them.
func (c *Compiler) Forget(names ...string) {
	c.Fields = slices.Clone(c.Fields)
	for i := range c.Fields {
		if len(names) == 0 || slices.Contains(names, c.Fields[i].Name) {
			c.Fields[i].Type = tensor.Type{}
		}
	}
}

// skipBroken forgets the types that an op with faulty options might have changed.
func (c *Compiler) skipBroken(o schema.Component[Op]) {
	if o.Value == nil || c.Fields == nil {
		c.Forget()
		return
	}
	c.Fields = slices.Clone(c.Fields)
	for _, source := range c.targets(o) {
		field := c.destination(o.Value, source)
		c.Fields[field].Type = tensor.Type{}
	}
}

func (c *Compiler) compileOp(o schema.Component[Op], number int) []step {
	before := c.Fields
	c.Fields = slices.Clone(before)
	c.noteVolumes()
	var steps []step
	for _, source := range c.targets(o) {
		field := c.destination(o.Value, source)
		s := step{op: o.Value, number: number, randomIndex: c.RandomOps, field: field, source: source, in: c.Fields[source], inputs: []int{source}}
		volume := c.isVolume(s.in)
		s.in.Volume = volume && o.Value.traits()&takesVolumes != 0
		at := site{c, o, &s, before}
		c.Fields[field].Type = at.output(steps)
		c.followVolume(o.Value, volume, s.in, c.Fields[field])
		if c.Fields[field].Type.DType != tensor.Invalid {
			at.warnOfMistakes()
		}
		at.carryRange(c.Fields[field])
		steps = append(steps, s)
	}
	if o.Value.traits()&isRandom != 0 {
		c.RandomOps++
	}
	if o.Value.traits()&isGeometric != 0 {
		c.warnOfUnalignedMask(o, steps)
	}
	return steps
}

// targets finds the fields that an op names, and adds any that it makes.
func (c *Compiler) targets(o schema.Component[Op]) []int {
	names, known := o.Value.fields(), sample.Names(c.Fields)
	if len(names) == 0 {
		field := DefaultField(known)
		switch {
		case field >= 0:
			return []int{field}
		case o.Value.traits()&perSample != 0:
			return []int{0}
		}
		c.Faults.Errorf(o.Place, "%s needs the option field, since none of %s is named image or x", o.Kind, strings.Join(known, ", "))
		c.Forget()
	}
	if len(names) > 1 && intoOf(o.Value) != "" {
		c.Faults.Errorf(o.At("into"), "into takes the result for one field, but %s lists %d; write one %[1]s for each", o.Kind, len(names))
		names = names[:1]
	}
	var fields []int
	for i, name := range names {
		_, makesFields := o.Value.(*expression)
		switch at, field := o.At("field").Item(i), slices.Index(known, name); {
		case slices.Index(names, name) < i:
			c.Faults.Errorf(at, "%s lists the field %q twice", o.Kind, name)
		case field >= 0:
			fields = append(fields, field)
		case makesFields:
			fields, c.Fields = append(fields, len(c.Fields)), append(c.Fields, sample.Field{Name: name})
		default:
			c.Faults.Errorf(at, "there is no field %q%s", name, schema.Suggest(name, known))
		}
	}
	if o.Value.traits()&perSample != 0 {
		return fields[:min(len(fields), 1)]
	}
	return fields
}

// DefaultField returns the index of the field that is meant where none is named, or -1.
func DefaultField(names []string) int {
	if len(names) == 1 || len(names) == 2 && names[1] == sample.Present {
		return 0
	}
	if i := slices.Index(names, "image"); i >= 0 {
		return i
	}
	return slices.Index(names, "x")
}

// output gives the type of the step's result, or no type after a fault. The siblings are the op's earlier steps.
func (s site) output(siblings []step) tensor.Type {
	if p, ok := s.op.Value.(preparer); ok && !p.prepare(s) {
		return tensor.Type{}
	}
	if slices.ContainsFunc(s.step.inputs, func(i int) bool { return s.compiler.Fields[i].Type.DType == tensor.Invalid }) {
		return tensor.Type{}
	}
	out, err := s.step.op.output(s.step.in)
	if err == nil && out.Shape.Known() {
		err = checkSize(out)
	}
	if err == nil && len(siblings) > 0 && s.op.Value.traits()&needsSameSize != 0 {
		err = checkSameSize(s.step.in.Type, siblings[0].in.Type, axes(s.step.in))
	}
	if err != nil {
		s.compiler.Faults.Errorf(s.op.Place, "%s of field %q %v", s.op.Kind, s.step.in.Name, err)
		return tensor.Type{}
	}
	return out
}

// warnOfUnalignedMask warns of a random geometric op that moves an image without its mask, or a mask without its image.
func (c *Compiler) warnOfUnalignedMask(o schema.Component[Op], steps []step) {
	if len(steps) == 0 {
		return
	}
	moved, picture := steps[0].in.Name, DefaultField(sample.Names(c.Fields))
	for i, f := range c.Fields {
		f.Volume = c.isVolume(f)
		_, err := spaceOf(f)
		listed := slices.ContainsFunc(steps, func(s step) bool { return s.field == i })
		if err == nil && !listed && (sample.HoldsClasses(f.Name) || sample.HoldsClasses(moved) && i == picture) {
			c.Faults.NamedWarnf(warning.UnpairedMask, o.Place, "%s moves %q but not %q, so they will no longer line up; write field: [%s, %s]",
				o.Kind, moved, f.Name, moved, f.Name)
		}
	}
}
