package devicetest

import (
	"fmt"
	"strings"

	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

var (
	exact = optest.Tolerance{}
	// function allows about 8 ulp, and lets a device flush denormals.
	function = optest.Tolerance{Limit: 1e-6, Floor: 1e-31}
	// nearRoots is for functions that are computed as a difference, so not to a relative error where they cross 0.
	nearRoots   = optest.Tolerance{Limit: 4e-6, Floor: 1}
	summed      = optest.Tolerance{Limit: 4e-6}
	transformed = optest.Tolerance{Limit: 4e-5} // Winograd's convolution loses about a digit
)

// table collects cases.
type table struct {
	optest.Data
	cases []opCase
}

// cases are small, since the reference is slow.
func cases() []opCase {
	t := &table{Data: optest.Data{Key: random.Seed(1)}}
	for _, add := range []func(){
		t.opcodes, t.conversions, t.broadcasts, t.reductions, t.moments, t.logSoftmaxes,
		t.matMuls, t.convolutions, t.pools, t.resizes, t.slices, t.rearrangements, t.lookups, t.training, t.attentions,
	} {
		add()
	}
	return t.cases
}

// add makes a case with one Float32 output, and names it by a note and its shapes.
func (t *table) add(op program.Op, note string, tolerance optest.Tolerance, out tensor.Shape, in ...tensor.Tensor) {
	t.addTrial(note, optest.Trial{Op: op, In: in, Out: optest.Blank(tensor.Float32, out...), Tolerance: tolerance})
}

func (t *table) addTrial(note string, c optest.Trial) {
	words := strings.Fields(note)
	for _, in := range c.In {
		if len(in.Shape) > 0 {
			words = append(words, strings.ReplaceAll(in.Shape.String(), " ", ""))
		}
	}
	op, _, _ := strings.Cut(c.Op.String(), "{")
	t.cases = append(t.cases, opCase{op, strings.Join(words, " "), c})
}

func (t *table) slices() {
	for _, c := range []struct{ in, start, out tensor.Shape }{
		{tensor.Shape{37}, tensor.Shape{5}, tensor.Shape{19}},
		{tensor.Shape{2, 9, 11, 5}, tensor.Shape{0, 2, 3, 0}, tensor.Shape{2, 5, 6, 5}},
		{tensor.Shape{2, 5, 6, 17}, tensor.Shape{0, -2, -1, 0}, tensor.Shape{2, 9, 9, 17}},
		{tensor.Shape{3, 7, 5, 35}, tensor.Shape{0, 0, 0, 16}, tensor.Shape{3, 7, 5, 19}},
		{tensor.Shape{4, 6, 3}, tensor.Shape{2, -3, 1}, tensor.Shape{3, 7, 4}},
		{tensor.Shape{4, 6}, tensor.Shape{0, 9}, tensor.Shape{4, 2}},
	} {
		t.add(program.Slice{Start: c.start}, fmt.Sprintf("%v from %v of", c.out, c.start), exact, c.out, t.Spoiled(20, c.in...))
	}
}

func (t *table) rearrangements() {
	t.add(program.Concat{Axis: 2}, "", exact, tensor.Shape{3, 7, 53}, t.Signed(3, 7, 1), t.Signed(3, 7, 33), t.Spoiled(9, 3, 7, 19))
	t.add(program.Concat{Axis: 1}, "", exact, tensor.Shape{700, 32}, t.Signed(700, 16), t.Signed(700, 16))
	t.add(program.Concat{Axis: 1}, "", exact, tensor.Shape{3, 8, 24}, t.Signed(3, 1, 24), t.Signed(3, 7, 24))
	t.add(program.Concat{Axis: 0}, "", exact, tensor.Shape{5, 7}, t.Signed(2, 7), t.Signed(3, 7))
	for _, c := range []struct{ x, axes []int }{
		{[]int{3, 67, 35}, []int{0, 2, 1}},
		{[]int{301, 2}, []int{1, 0}},
		{[]int{1, 5}, []int{1, 0}},
		{[]int{2, 9, 3, 16}, []int{0, 2, 1, 3}},
		{[]int{5, 3, 7, 4}, []int{3, 1, 0, 2}},
	} {
		op := program.Permute{Axes: c.axes}
		t.add(op, fmt.Sprint("to ", c.axes), exact, op.Of(c.x), t.Spoiled(9, c.x...))
	}
	for axis := range 3 {
		t.add(program.Iota{Axis: axis}, fmt.Sprint("axis ", axis), exact, tensor.Shape{3, 301, 5})
	}
}

func (t *table) lookups() {
	for _, width := range []int{1, 37} {
		indices := t.Whole(-2, 13, 5, 9).As(tensor.Int32)
		t.add(program.Gather{}, "", exact, tensor.Shape{5, 9, width}, t.Signed(11, width), indices)
		t.add(program.Scatter{}, "", summed, tensor.Shape{11, width}, t.Signed(5, 9, width), indices)
	}
}

func (t *table) training() {
	for _, shape := range []tensor.Shape{{7}, {3, 5, 7}, {2, 20011}} {
		t.add(program.Random{Key: t.Key}, shape.String(), exact, shape, tensor.Of([]int32{41}), tensor.Of([]int32{6}))
	}
	totals := t.Uniform(0, 1e9, 19).As(tensor.Float64)
	t.addTrial("", optest.Trial{Op: program.Accumulate{}, In: []tensor.Tensor{t.Signed(19)}, Out: []tensor.Tensor{totals}})

	for rule := range program.RMSProp + 1 {
		op := program.Update{Rule: rule, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-7}
		t.update(op, 3, 1)
		t.update(op, 20011, 1)
		t.update(op, 37, 0)
	}
}

func (t *table) update(op program.Update, size int, apply float32) {
	c := optest.Trial{Op: op, In: []tensor.Tensor{t.Signed(size)}, Out: []tensor.Tensor{t.Signed(size)}, Tolerance: summed}
	for _, scalar := range []float32{0.01, 0.5, 0.02, apply} {
		c.In = append(c.In, tensor.Of([]float32{scalar}))
	}
	for range op.Rule.Slots() {
		c.Out = append(c.Out, t.Uniform(0, 0.01, size))
	}
	note := ""
	if apply == 0 {
		note, c.In[0], c.Tolerance = "skipped", t.Spoiled(3, size), exact
	}
	t.addTrial(note, c)
}
