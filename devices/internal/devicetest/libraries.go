package devicetest

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// Precision is a way for a library to multiply. Its limit is on the error as a share of the largest result.
type Precision struct {
	name  string
	dtype tensor.DType
	limit float64
}

// The precisions. With tf32 a library may cut each factor to 10 bits. A 16-bit result may be rounded both before and
// after its epilogue.
var (
	Float32  = Precision{"float32", tensor.Float32, transformed.Limit}
	TF32     = Precision{"tf32", tensor.Float32, 0x1p-8}
	Float16  = Precision{"float16", tensor.Float16, 0x1p-9}
	BFloat16 = Precision{"bfloat16", tensor.BFloat16, 0x1p-6}
)

// CheckLibraries is Check for the products that d gives to libraries, in the forms that the compiler gives them.
func CheckLibraries(ctx context.Context, d device.Device, precisions ...Precision) ([]Row, error) {
	var cases []opCase
	for _, p := range precisions {
		cases = append(cases, libraryCases(d.Target(), p)...)
	}
	return checkCases(ctx, d, cases)
}

// LibraryTrials gives the trials of CheckLibraries, for tests that can only plan them.
func LibraryTrials(target program.Target, p Precision) (trials []optest.Trial) {
	for _, c := range libraryCases(target, p) {
		trials = append(trials, c.Trial)
	}
	return trials
}

func libraryCases(target program.Target, p Precision) []opCase {
	t := &table{Data: optest.Data{Key: random.Seed(3)}}
	if target.MatMulLibrary {
		t.libraryMatMuls(p)
	}
	if target.ConvLibrary {
		t.libraryConvolutions(p)
		t.libraryAttentions(target, p)
	}
	return t.cases
}

// addProduct adds a case whose operands all have the precision's type.
func (t *table) addProduct(op program.Op, note string, p Precision, out tensor.Type, in []tensor.Tensor) {
	for i, x := range in {
		in[i] = x.As(p.dtype)
	}
	if len(in) > 2 {
		in[2] = in[2].As(out.DType)
	}
	trial := optest.Trial{Op: op, In: in, Out: optest.Blank(out.DType, out.Shape...), Tolerance: optest.Tolerance{Limit: p.limit}}
	t.addTrial(p.name+" "+note, trial)
}

// withNaN spoils a value of the first factor, which a ReLU must not hide.
func withNaN(in []tensor.Tensor) []tensor.Tensor {
	in[0].Float32s()[7] = float32(math.NaN())
	return in
}

var biasAndReLU = program.Steps{Bias: true, ReLU: true}

// Tensor cores take rows of a multiple of 16 bytes as they are, and the libraries have other kernels for the rest.
func (t *table) libraryMatMuls(p Precision) {
	for _, c := range []struct {
		op        program.MatMul
		steps     program.Steps
		a, b, out tensor.Shape
	}{
		{program.MatMul{}, program.Steps{}, tensor.Shape{40, 64}, tensor.Shape{64, 24}, tensor.Shape{40, 24}},
		{program.MatMul{}, biasAndReLU, tensor.Shape{40, 64}, tensor.Shape{64, 24}, tensor.Shape{40, 24}},
		{program.MatMul{}, program.Steps{Bias: true}, tensor.Shape{37, 70}, tensor.Shape{70, 10}, tensor.Shape{37, 10}},
		{program.MatMul{TransposeA: true}, program.Steps{}, tensor.Shape{520, 16}, tensor.Shape{520, 8}, tensor.Shape{16, 8}},
		{program.MatMul{TransposeB: true}, program.Steps{ReLU: true}, tensor.Shape{3, 13, 16}, tensor.Shape{24, 16}, tensor.Shape{3, 13, 24}},
		{program.MatMul{}, program.Steps{Bias: true}, tensor.Shape{13, 5}, tensor.Shape{3, 5, 19}, tensor.Shape{3, 13, 19}},
		{program.MatMul{TransposeA: true, TransposeB: true}, program.Steps{}, tensor.Shape{2, 17, 9}, tensor.Shape{2, 21, 17}, tensor.Shape{2, 9, 21}},
	} {
		c.op.Epilogue = c.steps.Epilogue()
		for _, dtype := range slices.Compact([]tensor.DType{p.dtype, tensor.Float32}) { // Logits and a weight's gradient are Float32.
			t.addProduct(c.op, "to "+dtype.String(), p, tensor.Type{DType: dtype, Shape: c.out}, t.operands(c.steps, c.a, c.b, c.out))
		}
	}
	out := tensor.Type{DType: p.dtype, Shape: tensor.Shape{16, 24}}
	in := withNaN(t.operands(biasAndReLU, tensor.Shape{16, 8}, tensor.Shape{8, 24}, out.Shape))
	t.addProduct(program.MatMul{Epilogue: biasAndReLU.Epilogue()}, "NaN", p, out, in)
}

func (t *table) libraryConvolutions(p Precision) {
	of := func(shape tensor.Shape) tensor.Type { return tensor.Type{DType: p.dtype, Shape: shape} }
	for _, c := range []struct {
		window program.Window
		groups int
		x, y   tensor.Shape
	}{
		{window(3, 1, 1, 1), 1, tensor.Shape{1, 6, 5, 16}, tensor.Shape{1, 6, 5, 32}},
		{window(3, 2, 1, 0), 1, tensor.Shape{2, 8, 6, 8}, tensor.Shape{2, 4, 3, 16}},      // padded only at the far end
		{window(1, 1, 1, 0), 1, tensor.Shape{4, 16, 16, 16}, tensor.Shape{4, 16, 16, 16}}, // long enough for the kernel's gradient to get tensor cores
		{window(3, 1, 2, 2), 1, tensor.Shape{1, 7, 6, 3}, tensor.Shape{1, 7, 6, 7}},
		{program.CubicWindow(1, 3, 1, 2, 4), 1, tensor.Shape{2, 9, 8}, tensor.Shape{2, 9, 8}},
		{box, 1, tensor.Shape{1, 5, 4, 3, 8}, tensor.Shape{1, 3, 2, 2, 8}},
		{oblong, 4, tensor.Shape{1, 6, 9, 4}, tensor.Shape{1, 5, 5, 4}},
	} {
		conv := program.Convolution{Window: c.window, Groups: c.groups, FiltersFirst: true}
		kernel, note := conv.KernelShape(c.x, c.y), fmt.Sprintf("%s groups %d", describe(c.window), c.groups)
		for _, steps := range []program.Steps{{}, {Bias: true}, biasAndReLU} {
			t.addProduct(program.Conv{Convolution: conv, Epilogue: steps.Epilogue()}, note, p, of(c.y), t.operands(steps, c.x, kernel, c.y))
		}
		t.addProduct(program.ConvInputGrad{Convolution: conv}, note, p, of(c.x), t.operands(program.Steps{}, c.y, kernel, c.x))
		t.addProduct(program.ConvKernelGrad{Convolution: conv}, note, p, of(kernel), t.operands(program.Steps{}, c.x, c.y, kernel))
	}
	// With a larger window, Winograd's algorithm would spread the NaN to its neighbours.
	conv, x := program.Convolution{Window: window(1, 1, 1, 0), Groups: 1, FiltersFirst: true}, tensor.Shape{1, 4, 4, 16}
	in := withNaN(t.operands(biasAndReLU, x, conv.KernelShape(x, x), x))
	t.addProduct(program.Conv{Convolution: conv, Epilogue: biasAndReLU.Epilogue()}, "NaN", p, of(x), in)
}

// libraryAttentions adds the cases that the target takes whole. Its library may take none, or only some of the passes.
func (t *table) libraryAttentions(target program.Target, p Precision) {
	if target.Supports == nil || !program.IsHalf(p.dtype) {
		return
	}
	for _, c := range []struct {
		op    program.Attention
		sizes program.AttentionSizes
	}{
		{program.Attention{Causal: true}, program.AttentionSizes{Batch: 1, Queries: 128, Keys: 128, Heads: 2, KeyHeads: 1, HeadSize: 16}},
		{program.Attention{}, program.AttentionSizes{Batch: 2, Queries: 9, Keys: 37, Heads: 3, KeyHeads: 3, HeadSize: 24}},
	} {
		forward, backward := t.Attention(c.op, c.sizes)
		for _, trial := range []optest.Trial{forward, backward} {
			inType(trial.Op, trial.In, p.dtype, program.FixedInput)
			inType(trial.Op, trial.Out, p.dtype, program.FixedResult)
			trial.Tolerance = optest.Tolerance{Limit: p.limit}
			if whole, _ := trial.Program(); target.Takes(&whole.Instrs[0]) {
				t.addTrial(p.name, trial)
			}
		}
	}
}

func inType(op program.Op, operands []tensor.Tensor, dtype tensor.DType, fixed func(program.Op, int) bool) {
	for i, x := range operands {
		if !fixed(op, i) {
			operands[i] = x.As(dtype)
		}
	}
}
