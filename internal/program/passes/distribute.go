package passes

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Distribution says how one of some devices along an axis of the mesh holds State.
type Distribution struct {
	Over            program.MeshAxis
	Members, Member int
	LastStage       int // which has the Outputs
	// State gives the member's own buffer for one of the program's, and how that one is split.
	State func(*program.Buffer) (*program.Buffer, program.Split)
}

// Distribute gives one member's share of a program that has just been lowered, as GSPMD and DTensor make it. Each value is
// whole, split or a partial sum. Those placements follow from State's, through each op's [program.Divisible] rule, and
// collectives are inserted where an op needs another. The Outputs are whole.
//
// Every choice depends only on whole shapes, so all members make the same exchanges in the same order.
func Distribute(p *program.Program, to Distribution) *program.Program {
	d := newDistributor(to)
	d.noteWishes(p)
	for _, instr := range p.Instrs {
		d.add(instr)
	}
	own := &program.Program{Name: p.Name}
	for _, v := range p.Outputs {
		d.b.Origin = program.Origin{Layer: "output", Stage: to.LastStage}
		own.Outputs = append(own.Outputs, program.Value{Buffer: d.as(v, placement{}), Shape: v.Shape})
	}
	own.Instrs = d.b.Instrs
	return own
}

// placement is how the members hold a value. The zero placement is whole.
type placement struct {
	program.Split
	partial bool
}

func (p placement) equal(q placement) bool { return p.partial == q.partial && p.Equal(q.Split) }

// held is the member's buffer for a value in some placement.
type held struct {
	placement
	buffer *program.Buffer
	origin program.Origin
}

type distributor struct {
	Distribution
	b         program.Builder
	made      map[*program.Buffer]held          // as its instruction left it
	converted map[*program.Buffer][]held        // its other placements
	wishes    map[*program.Buffer]program.Split // for gradients: their weights'
	exchanges int
}

func newDistributor(to Distribution) *distributor {
	return &distributor{Distribution: to, made: map[*program.Buffer]held{}, converted: map[*program.Buffer][]held{}, wishes: map[*program.Buffer]program.Split{}}
}

// find gives a buffer as it was made.
func (d *distributor) find(b *program.Buffer) held {
	h, known := d.made[b]
	if !known {
		if h.buffer = b; b.Region == program.State {
			h.buffer, h.Split = d.State(b)
		}
		d.made[b] = h
	}
	return h
}

// noteWishes works back from each effect on split State, as far as the op that makes the gradient. Without that, the gradient
// of an embedding's table would be made whole on each member, and only then cut.
func (d *distributor) noteWishes(p *program.Program) {
	for _, instr := range slices.Backward(p.Instrs) {
		out := instr.Out[0]
		if out.Region == program.State {
			d.wishes[out.Buffer] = d.find(out.Buffer).Split
		} else if !instr.Backward {
			delete(d.wishes, out.Buffer)
		}
		_, isMap := instr.Op.(program.Map)
		if _, isPermute := instr.Op.(program.Permute); d.wishes[out.Buffer].IsWhole() || !isMap && !isPermute {
			continue
		}
		for _, a := range d.axesOf(instr) {
			bounds := d.wishes[out.Buffer].Along(out.Shape, a.Out[0], a.Units)
			for i, v := range instr.In {
				if bounds != nil && v.Len == out.Len && v.Region == program.Arena {
					d.wishes[v.Buffer] = program.SplitAlong(v.Shape, a.In[i], bounds)
				}
			}
		}
	}
}

// withFoldedAxes gives a reduction's result the shape that its rule speaks of.
func withFoldedAxes(instr program.Instr) program.Instr {
	if r, ok := instr.Op.(program.Reduce); ok {
		shape := slices.Concat(r.Shape[:r.From], slices.Repeat(tensor.Shape{1}, r.To-r.From), r.Shape[r.To:])
		instr.Out = []program.Value{instr.Out[0].Reshape(shape...)}
	}
	return instr
}

// axesOf gives the ways to cut an instruction that leave no member without work. Only float32 values are ever split.
func (d *distributor) axesOf(instr program.Instr) []program.Axis {
	op, ok := instr.Op.(program.Divisible)
	if !ok || instr.Out[0].DType != tensor.Float32 {
		return nil
	}
	shapes := func(values []program.Value) (all []tensor.Shape) {
		for _, v := range values {
			all = append(all, v.Shape)
		}
		return all
	}
	return slices.DeleteFunc(op.Cuts(shapes(instr.In), shapes(instr.Out)), func(a program.Axis) bool { return a.Units < d.Members })
}

// cut is one way to run an instruction. The zero cut runs all of it on every member.
type cut struct {
	program.Axis
	bounds []int // in the axis's units
}

func (c cut) input(instr program.Instr, i int) placement {
	if c.bounds == nil || c.In[i] == program.None {
		return placement{}
	}
	return placement{Split: program.SplitAlong(instr.In[i].Shape, c.In[i], c.bounds)}
}

func (c cut) result(instr program.Instr, i int) placement {
	if c.bounds == nil || c.Sums() {
		return placement{partial: c.bounds != nil}
	}
	return placement{Split: program.SplitAlong(instr.Out[i].Shape, c.Out[i], c.bounds)}
}

// choose gives the cut that moves the fewest elements, of those that follow an input's split or the result's wish.
func (d *distributor) choose(instr program.Instr) (best cut) {
	out := instr.Out[0]
	var cuts []cut
	for _, a := range d.axesOf(instr) {
		if !a.Sums() {
			cuts = append(cuts, cut{a, d.wishes[out.Buffer].Along(out.Shape, a.Out[0], a.Units)})
		}
		for i, v := range instr.In {
			if a.In[i] != program.None {
				cuts = append(cuts, cut{a, d.find(v.Buffer).Along(v.Shape, a.In[i], a.Units)})
			}
		}
	}
	least := math.MaxInt
	for _, c := range append(slices.DeleteFunc(cuts, func(c cut) bool { return c.bounds == nil }), cut{}) {
		if out.Region == program.State && !c.result(instr, 0).equal(d.find(out.Buffer).placement) {
			continue
		}
		if cost := d.cost(instr, c); cost < least {
			best, least = c, cost
		}
	}
	return best
}

// cost counts the elements that a cut makes the members exchange. To gather a weight costs far more than it seems to: the
// memory that splitting it was to save.
func (d *distributor) cost(instr program.Instr, c cut) (elements int) {
	const weightPenalty = 1 << 10
	for i, v := range instr.In {
		switch from := d.find(v.Buffer); {
		case from.IsWhole() || from.equal(c.input(instr, i)):
		case v.Region == program.State:
			elements += weightPenalty * v.Len
		default:
			elements += v.Len
		}
	}
	out, result := instr.Out[0], c.result(instr, 0)
	if wish := d.wishes[out.Buffer]; result.partial {
		elements += 2 * out.Len
	} else if !wish.IsWhole() && !result.Equal(wish) {
		elements += out.Len
	}
	return elements
}

// add appends the member's share of an instruction.
func (d *distributor) add(instr program.Instr) {
	instr, d.b.Origin = withFoldedAxes(instr), instr.Origin
	if d.addPartialSums(instr) || d.addExtreme(instr) {
		return
	}
	c := d.choose(instr)
	own := program.Instr{Op: instr.Op, Origin: instr.Origin}
	for i, v := range instr.In {
		to := c.input(instr, i)
		own.In = append(own.In, program.Value{Buffer: d.as(v, to), Shape: d.shapeOf(v.Shape, to)})
	}
	if c.Part != nil {
		own.Op = c.Part(c.bounds[d.Member+1] - c.bounds[d.Member])
	}
	if c.Indexed {
		shifted := program.Temporary(own.In[1].Type())
		in := []program.Value{own.In[1], d.b.Scalar(float32(c.bounds[d.Member]))}
		d.b.Instrs = append(d.b.Instrs, program.Instr{Op: program.Map{Formula: program.Apply(program.Sub)}, In: in, Out: []program.Value{shifted}, Origin: instr.Origin})
		own.In[1] = shifted
	}
	for i, v := range instr.Out {
		to := c.result(instr, i)
		if v.Region != program.State {
			d.made[v.Buffer] = held{placement: to, buffer: program.Temporary(tensor.Type{DType: v.DType, Shape: d.shapeOf(v.Shape, to)}).Buffer}
		}
		own.Out = append(own.Out, program.Value{Buffer: d.find(v.Buffer).buffer, Shape: d.shapeOf(v.Shape, to)})
	}
	d.b.Instrs = append(d.b.Instrs, own)
}

// shapeOf gives that of the member's part.
func (d *distributor) shapeOf(whole tensor.Shape, p placement) tensor.Shape {
	if p.IsWhole() {
		return whole
	}
	axis := p.Axis(whole)
	return whole.With(axis, p.Len(d.Member)/(whole.Size()/whole[axis]))
}

// addPartialSums adds partial sums without making them whole, so that a chain of additions needs one exchange. That joins the
// gradients that come back from a query, a key and a value. A whole scalar joins as an equal share from each member.
func (d *distributor) addPartialSums(instr program.Instr) bool {
	op, isMap := instr.Op.(program.Map)
	out := instr.Out[0]
	partial := func(v program.Value) bool { return d.find(v.Buffer).partial && d.converted[v.Buffer] == nil }
	if !isMap || !op.Formula.Equal(program.Apply(program.Add)) || out.Region != program.Arena || out.DType != tensor.Float32 ||
		!slices.ContainsFunc(instr.In, partial) || slices.ContainsFunc(instr.In, func(v program.Value) bool { return v.Len != out.Len || out.Len > 1 && !partial(v) }) {
		return false
	}
	var terms []program.Value
	for _, v := range instr.In {
		term := program.Value{Buffer: d.find(v.Buffer).buffer, Shape: out.Shape}
		if !d.find(v.Buffer).partial {
			term = d.b.Apply(program.Div, term, d.b.Scalar(float32(d.Members)))
		}
		terms = append(terms, term)
	}
	d.made[out.Buffer] = held{placement: placement{partial: true}, buffer: d.b.Apply(program.Add, terms...).Buffer}
	return true
}

// addExtreme finds the largest or the smallest along a split axis from each member's own, as a softmax over a split vocabulary needs.
func (d *distributor) addExtreme(instr program.Instr) bool {
	r, ok := instr.Op.(program.Reduce)
	if !ok || r.Parts[0].Fold != program.Largest && r.Parts[0].Fold != program.Smallest || len(instr.In) != 1 || !instr.In[0].Shape.Equal(r.Shape) {
		return false
	}
	x, out := d.find(instr.In[0].Buffer), instr.Out[0]
	if axis := x.Axis(r.Shape); axis < r.From || axis >= r.To {
		return false
	}
	r.Shape = d.shapeOf(r.Shape, x.placement)
	own := d.b.Emit(r, tensor.Type{}, program.Value{Buffer: x.buffer, Shape: r.Shape})[0]
	all := d.exchange(program.AllGather, own, d.Members, out.Len)
	d.made[out.Buffer] = held{buffer: d.b.Emit(program.Reduction(r.Parts[0].Fold, program.Identity(), all.Shape, 0, 1), tensor.Type{}, all)[0].Buffer}
	return true
}
