package devicetest

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

var x, y, z = optest.Input(0), optest.Input(1), optest.Input(2)

func (t *table) opcodes() {
	special := optest.Special()
	for code := program.Neg; code < program.Opcodes; code++ {
		if code.IsActivation() { // The passes decompose it, unless the target says otherwise.
			continue
		}
		tolerance := function
		switch code {
		case program.Cos, program.Lgamma, program.Digamma:
			tolerance = nearRoots
		}
		// The special values of each argument lie along an axis of their own, so that every combination arises.
		var ordinary, combined []tensor.Tensor
		var shape tensor.Shape
		for range code.Arity() {
			ordinary = append(ordinary, t.Uniform(-6, 9, 1031))
			combined = append(combined, tensor.Of(special, append([]int{len(special)}, slices.Repeat([]int{1}, len(shape))...)...))
			shape = append(shape, len(special))
		}
		op := program.Map{Formula: program.Apply(code)}
		t.add(op, code.String(), tolerance, tensor.Shape{1031}, ordinary...)
		t.add(op, code.String()+" of special values", tolerance, shape, combined...)
	}
}

func (t *table) conversions() {
	op := program.Map{Formula: program.Identity()}
	values := append(optest.Special(), t.Uniform(-300, 300, 130).Float32s()...)
	values = append(values, t.Uniform(-1e5, 1e5, 40).Float32s()...)
	floats := tensor.Of(values, len(values))
	for dtype := tensor.Bool; dtype <= tensor.BFloat16; dtype++ {
		t.add(op, "from "+dtype.String(), exact, floats.Shape, floats.As(dtype))
		t.addTrial("to "+dtype.String(), optest.Trial{Op: op, In: []tensor.Tensor{floats}, Out: optest.Blank(dtype, len(values))})
	}
}

func (t *table) broadcasts() {
	// tanh(x·y) + (x·y - exp(z))/2 has a shared term, a constant, and a part that depends on one input alone.
	product := optest.Call(program.Mul, x, y)
	rest := optest.Call(program.Div, optest.Call(program.Sub, product, optest.Call(program.Exp, z)), program.Constant(2))
	op := program.Map{Formula: optest.Call(program.Add, optest.Call(program.Tanh, product), rest)}
	for _, shapes := range [][4]tensor.Shape{ // the output, then the inputs
		{{}, {}, {}, {}},
		{{20011}, {20011}, {}, {1}},
		{{2, 19, 23, 3}, {2, 19, 23, 3}, {3}, {3}},
		{{5, 7, 64}, {5, 7, 64}, {64}, {5, 1, 64}},
		{{3, 401, 2}, {3, 401, 2}, {3, 401, 1}, {2}},
		{{131, 10}, {131, 1}, {10}, {131, 10}},
		{{3, 1500}, {3, 1500}, {1500}, {3, 1}},
		{{2, 5, 2, 7, 2, 19}, {2, 5, 1, 7, 1, 19}, {}, {2, 1, 1, 1}},
	} {
		t.add(op, "formula", summed, shapes[0], t.Signed(shapes[1]...), t.Signed(shapes[2]...), t.Signed(shapes[3]...))
	}
	t.add(program.Map{Formula: program.Constant(3)}, "constant", exact, tensor.Shape{5, 7})
	t.add(program.Map{Formula: x}, "broadcast", exact, tensor.Shape{2, 3, 2, 5, 2, 3}, t.Signed(2, 3, 1, 5, 1, 3))
	t.addTrial("in place", optest.Trial{
		Op: op, In: []tensor.Tensor{t.Signed(67, 33), t.Signed(33), t.Signed(67, 1)},
		Out: optest.Blank(tensor.Float32, 67, 33), InPlace: true, Tolerance: summed,
	})
	t.add(op, "mixed types", summed, tensor.Shape{67, 5},
		t.Whole(0, 4, 67, 1).As(tensor.Int64), t.Whole(0, 3, 67, 5).As(tensor.Uint8), t.Signed(5).As(tensor.Float16))
}

func (t *table) reductions() {
	for _, c := range []struct {
		shape    tensor.Shape
		from, to int
	}{
		{tensor.Shape{1}, 0, 1},
		{tensor.Shape{7, 9001}, 0, 2},
		{tensor.Shape{1033, 2}, 1, 2},
		{tensor.Shape{67, 10}, 1, 2},
		{tensor.Shape{5, 301}, 1, 2},
		{tensor.Shape{3, 2500}, 1, 2},
		{tensor.Shape{5, 31, 33, 3}, 0, 3},
		{tensor.Shape{601, 64}, 0, 1},
		{tensor.Shape{9, 1100}, 0, 1},
		{tensor.Shape{3, 13, 11, 19}, 1, 3},
		{tensor.Shape{70, 2, 5}, 1, 2},
	} {
		note := fmt.Sprintf("axes %d to %d of", c.from, c.to-1)
		reduce := func(fold program.Fold, f program.Formula) program.Reduce {
			return program.Reduction(fold, f, c.shape, c.from, c.to)
		}
		outer, folded, inner := reduce(program.Sum, x).Split()
		out := tensor.Shape{outer * inner}
		for fold := range program.ArgMax + 1 {
			t.add(reduce(fold, x), note, exact, out, t.Spoiled(2*folded, c.shape...))
		}
		product := optest.Call(program.Mul, x, y)
		t.add(reduce(program.Sum, product), note, summed, out, t.Uniform(0, 1, c.shape...), t.Uniform(0, 1, c.shape.Last()))
		t.add(reduce(program.ArgMax, product), note, exact, out, t.Whole(-500, 500, c.shape...), tensor.Of([]int32{-1}))
		t.severalParts(reduce(program.Sum, x), note, tensor.Float32)
		t.severalParts(reduce(program.Sum, x), note, tensor.BFloat16)
	}
}

// severalParts is the gradient of a ReLU, which is kept, with two sums and a maximum of it. Whole numbers make them exact.
func (t *table) severalParts(op program.Reduce, note string, dtype tensor.DType) {
	masked := optest.Call(program.ReLUGrad, x, y)
	op.Parts = []program.Part{
		{Fold: program.Sum, Formula: masked}, {Fold: program.Sum, Formula: optest.Call(program.Mul, masked, optest.Call(program.Sub, y, z))},
		{Fold: program.Keep, Formula: masked}, {Fold: program.Largest, Formula: x},
	}
	in := []tensor.Tensor{t.Whole(-4, 5, op.Shape...).As(dtype), t.Whole(-4, 5, op.Shape...).As(dtype), t.Whole(-2, 3, op.Shape.Last())}
	c := optest.Of(op, nil, in...)
	c.Out[2] = c.Out[2].As(dtype)
	t.addTrial(fmt.Sprintf("in four parts, %v, %s", dtype, note), c)
}

func (t *table) moments() {
	for _, c := range []struct {
		shape    tensor.Shape
		from, to int
	}{
		{tensor.Shape{1, 5}, 0, 1},
		{tensor.Shape{5, 31, 33, 3}, 0, 3},
		{tensor.Shape{601, 64}, 0, 1},
		{tensor.Shape{1371, 96}, 0, 1},
		{tensor.Shape{67, 10}, 1, 2},
		{tensor.Shape{3, 2504}, 1, 2},
		{tensor.Shape{3, 143, 4, 8}, 1, 2},
	} {
		add := func(note string, tolerance optest.Tolerance, x tensor.Tensor) {
			trial := optest.Of(program.Moments{From: c.from, To: c.to}, nil, x)
			trial.Tolerance = tolerance
			t.addTrial(fmt.Sprintf("%s, axes %d to %d of", note, c.from, c.to-1), trial)
		}
		add("float32", summed, t.Uniform(-1, 3, c.shape...))
		add("bfloat16", summed, t.Uniform(-1, 3, c.shape...).As(tensor.BFloat16))
		// The means of parts have four digits left below the deviation. The mean of x² would have one.
		add("far from 0", optest.Tolerance{Limit: 1e-4}, t.Uniform(998, 1002, c.shape...))
	}
}

func (t *table) logSoftmaxes() {
	for _, shape := range []tensor.Shape{{3, 1}, {2, 515, 2}, {131, 3}, {67, 10}, {9, 47}, {3, 1000}} {
		t.add(program.LogSoftmax{}, "", nearRoots, shape, t.Uniform(-8, 8, shape...))
	}
	for _, shape := range []tensor.Shape{{41, 3}, {11, 70}} {
		t.add(program.LogSoftmax{}, "large", nearRoots, shape, t.Uniform(9000, 9200, shape...))
		t.add(program.LogSoftmax{}, "special values", nearRoots, shape, t.Spoiled(shape.Last(), shape...))
	}
}
