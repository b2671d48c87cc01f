package devicetest

import (
	"fmt"
	"strings"

	"github.com/pipe/pipe/internal/kernel/trial"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

var (
	exact = trial.Tolerance{}
	// function allows about 8 ulp, and lets a device flush denormals.
	function = trial.Tolerance{Limit: 1e-6, Floor: 1e-31}
	// nearRoots is for functions that are computed as a difference, so not to a relative error where they cross 0.
	nearRoots   = trial.Tolerance{Limit: 4e-6, Floor: 1}
	summed      = trial.Tolerance{Limit: 4e-6}
	transformed = trial.Tolerance{Limit: 4e-5} // Winograd's convolution loses about a digit
)

// table collects cases.
type table struct {
	trial.Data
	cases []opCase
}

// cases are small, since the reference is slow.
func cases() []opCase {
	t := &table{Data: trial.Data{Key: random.Seed(1)}}
	for _, add := range []func(){
		t.opcodes, t.conversions, t.broadcasts, t.reductions, t.logSoftmaxes,
		t.matMuls, t.convolutions, t.pools, t.resizes, t.slices, t.rearrangements, t.lookups, t.training,
	} {
		add()
	}
	return t.cases
}

// add makes a case with one Float32 output, and names it by a note and its shapes.
func (t *table) add(op program.Op, note string, tolerance trial.Tolerance, out tensor.Shape, in ...tensor.Tensor) {
	t.addTrial(note, trial.Trial{Op: op, In: in, Out: trial.Blank(tensor.Float32, out...), Tolerance: tolerance})
}

func (t *table) addTrial(note string, c trial.Trial) {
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
	t.add(program.Concat{}, "", exact, tensor.Shape{3, 7, 53}, t.Signed(3, 7, 1), t.Signed(3, 7, 33), t.Spoiled(9, 3, 7, 19))
	t.add(program.Concat{}, "", exact, tensor.Shape{700, 32}, t.Signed(700, 16), t.Signed(700, 16))
	t.add(program.Transpose{}, "", exact, tensor.Shape{3, 35, 67}, t.Signed(3, 67, 35))
	t.add(program.Transpose{}, "", exact, tensor.Shape{2, 301}, t.Spoiled(9, 301, 2))
	t.add(program.Transpose{}, "", exact, tensor.Shape{5, 1}, t.Signed(1, 5))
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
	t.addTrial("", trial.Trial{Op: program.Accumulate{}, In: []tensor.Tensor{t.Signed(19)}, Out: []tensor.Tensor{totals}})

	for rule, slots := range [...]int{program.SGD: 0, program.Momentum: 1, program.Nesterov: 1, program.Adam: 2, program.RMSProp: 1} {
		op := program.Update{Rule: program.Rule(rule), Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-7}
		t.update(op, slots, 3, 1)
		t.update(op, slots, 20011, 1)
		t.update(op, slots, 37, 0)
	}
}

func (t *table) update(op program.Update, slots, size int, apply float32) {
	c := trial.Trial{Op: op, In: []tensor.Tensor{t.Signed(size)}, Out: []tensor.Tensor{t.Signed(size)}, Tolerance: summed}
	for _, scalar := range []float32{0.01, 0.5, 0.02, apply} {
		c.In = append(c.In, tensor.Of([]float32{scalar}))
	}
	for range slots {
		c.Out = append(c.Out, t.Uniform(0, 0.01, size))
	}
	note := ""
	if apply == 0 {
		note, c.In[0], c.Tolerance = "skipped", t.Spoiled(3, size), exact
	}
	t.addTrial(note, c)
}
