package program_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

type types = []tensor.Type

func of(dtype tensor.DType, shape ...int) tensor.Type { return tensor.Type{DType: dtype, Shape: shape} }
func f32(shape ...int) tensor.Type                    { return of(tensor.Float32, shape...) }

var (
	index   = of(tensor.Int32)
	queries = of(tensor.Float16, 2, 3, 4, 8)
	keys    = of(tensor.Float16, 2, 5, 2, 8)
	halving = program.NewWindow([]int{2, 2}, []int{2, 2}, []int{1, 1}, []int{0, 0})
	grouped = program.Convolution{Window: halving, Groups: 2}
	cube    = program.Convolution{Window: program.NewWindow([]int{3, 2, 1}, []int{1, 1, 1}, []int{1, 1, 1}, []int{0, 0, 0}), Groups: 1, FiltersFirst: true}
	twoSums = program.Reduce{Shape: tensor.Shape{4, 5, 6}, From: 0, To: 2, Parts: []program.Part{
		{Fold: program.Sum, Formula: program.Apply(program.Mul)}, {Fold: program.Keep, Formula: program.Identity()},
	}}
)

// declarations has a sound use of each op, and a wrong type for its last input.
var declarations = []struct {
	op      program.Op
	in, out types
	flops   int
	wrong   tensor.Type
}{
	{program.Map{Formula: program.Apply(program.Add)}, types{f32(4, 1), of(tensor.Uint8, 3)}, types{f32(4, 3)}, 12, f32(2)},
	{twoSums, types{f32(4, 5, 6), f32(6)}, types{f32(1, 1, 6), f32(4, 5, 6)}, 240, f32(5)},
	{program.Moments{From: 1, To: 2}, types{of(tensor.BFloat16, 4, 5, 6)}, types{f32(4, 1, 6), f32(4, 1, 6)}, 360, f32(4)},
	{program.LogSoftmax{}, types{f32(4, 3)}, types{f32(4, 3)}, 12, of(tensor.Float16, 4, 3)},
	{program.MatMul{TransposeA: true}, types{f32(2, 5, 3), f32(5, 4)}, types{f32(2, 3, 4)}, 240, f32(3, 4)},
	{program.MatMul{Epilogue: program.Steps{Bias: true}.Epilogue()}, types{of(tensor.Float16, 3, 5), of(tensor.Float16, 5, 4), f32(4)},
		types{of(tensor.Float16, 3, 4)}, 120, of(tensor.BFloat16, 4)},
	{program.Conv{Convolution: grouped}, types{f32(1, 4, 4, 6), f32(2, 2, 3, 8)}, types{f32(1, 2, 2, 8)}, 768, f32(2, 2, 6, 8)},
	{program.Conv{Convolution: cube}, types{f32(1, 3, 2, 1, 5), f32(7, 3, 2, 1, 5)}, types{f32(1, 1, 1, 1, 7)}, 420, f32(3, 2, 1, 5, 7)},
	{program.ConvInputGrad{Convolution: grouped}, types{f32(1, 2, 2, 8), f32(2, 2, 3, 8)}, types{f32(1, 4, 4, 6)}, 768, of(tensor.Float16, 2, 2, 3, 8)},
	{program.ConvKernelGrad{Convolution: grouped}, types{f32(1, 4, 4, 6), f32(1, 2, 2, 8)}, types{f32(2, 2, 3, 8)}, 768, f32(2, 2, 2, 8)},
	{program.Attention{Masked: true}, types{queries, keys, keys, f32(2, 5)}, types{queries, f32(2, 4, 3)}, 3840, of(tensor.Float16, 2, 5)},
	{program.Attention{}, types{queries, keys, keys}, types{f32(2, 3, 4, 8), f32(2, 4, 3)}, 3840, of(tensor.Float16, 2, 4, 2, 8)},
	{program.AttentionGrad{}, types{queries, keys, keys, queries, queries, f32(2, 4, 3)}, types{queries, keys, keys}, 9600, f32(2, 3, 4)},
	{program.Pool{Window: halving}, types{f32(1, 4, 4, 3)}, types{f32(1, 2, 2, 3)}, 48, f32(1, 2, 4, 3)},
	{program.AvgPoolGrad{Window: halving}, types{f32(1, 2, 2, 3)}, types{f32(1, 4, 4, 3)}, 48, f32(1, 2, 3)},
	{program.MaxPoolGrad{Window: halving}, types{f32(1, 4, 4, 3), f32(1, 2, 2, 3)}, types{f32(1, 4, 4, 3)}, 48, f32(1, 2, 2, 4)},
	{program.MaxPoolArgmax{Window: halving}, types{f32(1, 4, 4, 3)}, types{f32(1, 2, 2, 3), of(tensor.Uint8, 1, 2, 2, 3)}, 48, of(tensor.Uint8, 1, 4, 4, 3)},
	{program.MaxUnpool{Window: halving}, types{of(tensor.Uint8, 1, 2, 2, 3), f32(1, 2, 2, 3)}, types{f32(1, 4, 4, 3)}, 48, f32(1, 1, 2, 3)},
	{program.Resize{}, types{f32(1, 2, 2, 3)}, types{f32(1, 5, 4, 3)}, 60, f32(1, 2, 2, 4)},
	{program.ResizeGrad{}, types{f32(1, 5, 4, 3)}, types{f32(1, 2, 2, 3)}, 60, f32(5, 4, 3)},
	{program.Slice{Start: []int{1, -1}}, types{f32(4, 3)}, types{of(tensor.BFloat16, 2, 8)}, 16, f32(12)},
	{program.Concat{Axis: 0}, types{f32(1, 3), f32(4, 3)}, types{f32(5, 3)}, 15, f32(4, 2)},
	{program.Permute{Axes: []int{2, 0, 1}}, types{f32(2, 3, 4)}, types{f32(4, 2, 3)}, 24, f32(6, 4)},
	{program.Gather{}, types{f32(9, 4), of(tensor.Int32, 2, 5)}, types{f32(2, 5, 4)}, 40, f32(2, 5)},
	{program.Scatter{}, types{f32(2, 5, 4), of(tensor.Int32, 2, 5)}, types{f32(9, 4)}, 40, of(tensor.Int32, 10)},
	{program.Random{}, types{index, index}, types{f32(2, 3)}, 6, f32()},
	{program.Round{}, types{f32(6), index, index}, types{of(tensor.Float16, 6)}, 6, f32()},
	{program.Accumulate{}, types{f32(6)}, types{of(tensor.Float64, 6)}, 6, f32(5)},
	{program.Update{Rule: program.Adam}, types{f32(6), f32(), f32(), f32(), f32()}, types{f32(6), f32(6), f32(6)}, 6, index},
}

func instruction(op program.Op, in, out types) program.Instr {
	instr := program.Instr{Op: op}
	for _, t := range in {
		instr.In = append(instr.In, program.Temporary(t))
	}
	for _, t := range out {
		instr.Out = append(instr.Out, program.Temporary(t))
	}
	return instr
}

func TestEachOpTakesWhatItDeclaresAndNothingElse(t *testing.T) {
	for _, c := range declarations {
		sound := instruction(c.op, c.in, c.out)
		if err := sound.Verify(); err != nil || sound.FLOPs() != c.flops {
			t.Errorf("%v: %v, with %d FLOPs; want %d", c.op, err, sound.FLOPs(), c.flops)
		}
		last := len(c.in) - 1
		for fault, instr := range map[string]program.Instr{
			"a wrong input":   instruction(c.op, append(c.in[:last:last], c.wrong), c.out),
			"no input":        instruction(c.op, nil, c.out),
			"an extra result": instruction(c.op, c.in, slices.Concat(c.out, c.out[:1])),
		} {
			if instr.Verify() == nil {
				t.Errorf("%v takes %s", c.op, fault)
			}
		}
	}
}

func TestSimplifyingAPermuteJoinsAxesThatStayTogether(t *testing.T) {
	for _, c := range []struct{ shape, axes, wantShape, wantAxes []int }{
		{[]int{3, 3, 16, 72}, []int{3, 0, 1, 2}, []int{144, 72}, []int{1, 0}},
		{[]int{2, 1, 5, 7}, []int{1, 0, 2, 3}, []int{70}, []int{0}},
		{[]int{2, 3, 4, 5}, []int{0, 2, 1, 3}, []int{2, 3, 4, 5}, []int{0, 2, 1, 3}},
		{[]int{1, 1}, []int{1, 0}, nil, nil},
	} {
		if op, shape := (program.Permute{Axes: c.axes}).Simplify(c.shape); !shape.Equal(c.wantShape) || !slices.Equal(op.Axes, c.wantAxes) {
			t.Errorf("%v of %v becomes %v of %v", c.axes, c.shape, op.Axes, shape)
		}
	}
}

func TestOnlyAVectorIsABuiltInBias(t *testing.T) {
	op := program.MatMul{Epilogue: program.Steps{Bias: true, ReLU: true}.Epilogue()}
	for _, operand := range []tensor.Type{f32(4), f32(3, 4), f32(3, 1), f32()} {
		instr := instruction(op, types{f32(3, 5), f32(5, 4), operand}, types{f32(3, 4)})
		if _, simple := instr.SimpleEpilogue(); simple != (len(operand.Shape) == 1) {
			t.Errorf("adding %v counts as a bias: %v", operand, simple)
		}
	}
}

func TestVerifyFindsFaultsBetweenInstructions(t *testing.T) {
	for want, spoil := range map[string]func(p *program.Program){
		"":                        func(*program.Program) {},
		"nothing has written":     func(p *program.Program) { p.Instrs[0], p.Instrs[1] = p.Instrs[1], p.Instrs[0] },
		"was written before":      func(p *program.Program) { p.Instrs = append(p.Instrs, p.Instrs[0]) },
		"overlaps a value":        func(p *program.Program) { p.Instrs[1].Out[0].Offset = 0 },
		"or leaves the arena":     func(p *program.Program) { p.ArenaBytes = 1 },
		"the host: it reads":      func(p *program.Program) { p.Instrs = p.Instrs[:2] },
		"reads something that do": func(p *program.Program) { p.Instrs[1].In = nil },
	} {
		var b program.Builder
		x := b.Emit(program.Iota{}, f32(8))[0]
		y := b.Apply(program.Exp, x)
		sum := b.Apply(program.Add, x, y)
		p := &program.Program{Instrs: b.Instrs, Outputs: []program.Value{sum}, ArenaBytes: 2 * tensor.Alignment}
		y.Offset = tensor.Alignment // The sum is stored over x, which nothing reads afterwards.
		spoil(p)
		if err := p.Verify(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
