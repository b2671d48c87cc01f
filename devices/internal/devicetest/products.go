package devicetest

import (
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
)

var epilogues = []program.Steps{{}, {Bias: true, ReLU: true}, {ReLUGrad: true}, {Bias: true}, {Bias: true, ReLU: true, ReLUGrad: true}}

// nextEpilogue takes the epilogues in turn.
func (t *table) nextEpilogue() program.Steps { return epilogues[len(t.cases)%len(epilogues)] }

// operands makes the two factors of a product, and what its epilogue reads.
func (t *table) operands(e program.Steps, a, b, out tensor.Shape) []tensor.Tensor {
	in := []tensor.Tensor{t.Signed(a...), t.Signed(b...)}
	if e.Bias {
		in = append(in, t.Signed(out.Last()))
	}
	if e.ReLUGrad {
		in = append(in, t.Spoiled(10, out...))
	}
	return in
}

func (t *table) matMuls() {
	matrix := func(batch tensor.Shape, rows, columns int, transposed bool) tensor.Shape {
		if transposed {
			rows, columns = columns, rows
		}
		return append(append(tensor.Shape{}, batch...), rows, columns)
	}
	for _, c := range []struct {
		batchA, batchB tensor.Shape
		m, k, n        int
	}{
		{m: 1, k: 1, n: 1}, {m: 1, k: 70, n: 33}, {m: 37, k: 300, n: 10}, {m: 67, k: 35, n: 131},
		{tensor.Shape{2, 3}, tensor.Shape{2, 3}, 9, 17, 21},
		{tensor.Shape{3}, nil, 13, 5, 19},
		{nil, tensor.Shape{3}, 13, 5, 19},
	} {
		batch, _ := tensor.Broadcast(c.batchA, c.batchB)
		out := matrix(batch, c.m, c.n, false)
		for i, note := range []string{"a·b", "aᵀ·b", "a·bᵀ", "aᵀ·bᵀ"} {
			steps := t.nextEpilogue()
			op := program.MatMul{TransposeA: i&1 != 0, TransposeB: i&2 != 0, Epilogue: steps.Epilogue()}
			a, b := matrix(c.batchA, c.m, c.k, op.TransposeA), matrix(c.batchB, c.k, c.n, op.TransposeB)
			t.add(op, note, summed, out, t.operands(steps, a, b, out)...)
		}
	}
	op, out := program.MatMul{Epilogue: program.Steps{ReLU: true}.Epilogue()}, tensor.Shape{9, 21}
	in := t.operands(program.Steps{}, tensor.Shape{9, 5}, tensor.Shape{5, 21}, out)
	in[0].Float32s()[7] = float32(math.NaN())
	t.add(op, "NaN", summed, out, in...)
}

func (t *table) attentions() {
	for _, c := range []struct {
		op    program.Attention
		sizes program.AttentionSizes
	}{
		{program.Attention{}, program.AttentionSizes{Batch: 2, Queries: 17, Keys: 9, Heads: 3, KeyHeads: 3, HeadSize: 5}},
		{program.Attention{Causal: true}, program.AttentionSizes{Batch: 1, Queries: 141, Keys: 141, Heads: 2, KeyHeads: 2, HeadSize: 64}},
		{program.Attention{Masked: true}, program.AttentionSizes{Batch: 3, Queries: 1, Keys: 300, Heads: 6, KeyHeads: 2, HeadSize: 32}},
		{program.Attention{Causal: true, Masked: true, Dropout: 0.25, Key: t.Key}, program.AttentionSizes{Batch: 3, Queries: 37, Keys: 37, Heads: 4, KeyHeads: 2, HeadSize: 24}},
	} {
		forward, backward := t.Attention(c.op, c.sizes)
		t.addTrial("", forward)
		t.addTrial("", backward)
	}
}

// window is a square window.
func window(size, stride, dilation, pad int) program.Window {
	return program.CubicWindow(2, size, stride, dilation, pad)
}

var (
	oblong = program.NewWindow([]int{2, 3}, []int{1, 2}, []int{1, 1}, []int{0, 1})
	box    = program.NewWindow([]int{3, 2, 1}, []int{2, 1, 2}, []int{1, 2, 1}, []int{1, 0, 0})
)

func describe(w program.Window) string {
	return fmt.Sprintf("%d×%d stride %d pad %d", w.Size[program.Height], w.Size[program.Width], w.Stride[program.Width], w.Pad[program.Width])
}

func (t *table) convolutions() {
	for _, c := range []struct {
		window program.Window
		groups int
		x, y   tensor.Shape
	}{
		{window(3, 1, 1, 0), 1, tensor.Shape{2, 11, 9, 1}, tensor.Shape{2, 9, 7, 32}},
		{window(3, 1, 1, 1), 1, tensor.Shape{2, 9, 13, 3}, tensor.Shape{2, 9, 13, 7}},
		{window(3, 1, 1, 1), 1, tensor.Shape{2, 13, 10, 16}, tensor.Shape{2, 13, 10, 32}},
		{window(3, 1, 1, 0), 1, tensor.Shape{1, 11, 12, 35}, tensor.Shape{1, 9, 10, 19}},
		{window(1, 1, 1, 0), 1, tensor.Shape{3, 5, 7, 17}, tensor.Shape{3, 5, 7, 2}},
		{window(2, 2, 1, 0), 1, tensor.Shape{2, 10, 6, 16}, tensor.Shape{2, 5, 3, 20}},
		{window(3, 2, 1, 0), 1, tensor.Shape{2, 10, 8, 5}, tensor.Shape{2, 5, 4, 9}}, // padded only at the far end
		{window(1, 2, 1, 0), 1, tensor.Shape{1, 8, 7, 6}, tensor.Shape{1, 4, 4, 5}},
		{window(5, 3, 1, 2), 1, tensor.Shape{1, 11, 10, 3}, tensor.Shape{1, 4, 4, 18}},
		{window(3, 1, 2, 2), 1, tensor.Shape{1, 9, 8, 4}, tensor.Shape{1, 9, 8, 5}},
		{window(3, 1, 1, 1), 19, tensor.Shape{2, 7, 6, 19}, tensor.Shape{2, 7, 6, 19}},
		{window(3, 2, 1, 1), 4, tensor.Shape{2, 7, 7, 4}, tensor.Shape{2, 4, 4, 8}},
		{program.CubicWindow(1, 4, 2, 3, 9), 1, tensor.Shape{3, 21, 5}, tensor.Shape{3, 11, 7}}, // causal
		{program.CubicWindow(3, 3, 1, 1, 1), 1, tensor.Shape{1, 3, 4, 4, 16}, tensor.Shape{1, 3, 4, 4, 16}},
		{box, 2, tensor.Shape{2, 5, 4, 3, 4}, tensor.Shape{2, 3, 2, 2, 6}},
		{oblong, 2, tensor.Shape{2, 6, 9, 6}, tensor.Shape{2, 5, 5, 10}},
	} {
		note := fmt.Sprintf("%s dilation %d groups %d", describe(c.window), c.window.Dilation[program.Height], c.groups)
		t.convolution(program.Convolution{Window: c.window, Groups: c.groups}, note, c.x, c.y)
		t.convolution(program.Convolution{Window: c.window, Groups: c.groups, FiltersFirst: true}, note+" filters first", c.x, c.y)
	}
}

// convolution adds all three passes.
func (t *table) convolution(c program.Convolution, note string, x, y tensor.Shape) {
	kernel, steps := c.KernelShape(x, y), t.nextEpilogue()
	t.add(program.Conv{Convolution: c, Epilogue: steps.Epilogue()}, note, transformed, y, t.operands(steps, x, kernel, y)...)
	steps = t.nextEpilogue()
	t.add(program.ConvInputGrad{Convolution: c, Epilogue: steps.Epilogue()}, note, transformed, x, t.operands(steps, y, kernel, x)...)
	t.add(program.ConvKernelGrad{Convolution: c}, note, transformed, kernel, t.Signed(x...), t.Signed(y...))
}

func (t *table) pools() {
	for _, c := range []struct {
		window program.Window
		x, y   tensor.Shape
	}{
		{window(2, 2, 1, 0), tensor.Shape{2, 8, 6, 32}, tensor.Shape{2, 4, 3, 32}},
		{window(2, 2, 1, 0), tensor.Shape{2, 7, 9, 19}, tensor.Shape{2, 3, 4, 19}}, // a row and a column are left out
		{window(2, 2, 1, 0), tensor.Shape{1, 7, 9, 3}, tensor.Shape{1, 4, 5, 3}},
		{window(3, 2, 1, 1), tensor.Shape{2, 9, 10, 21}, tensor.Shape{2, 5, 5, 21}},
		{window(3, 1, 1, 1), tensor.Shape{1, 5, 6, 1}, tensor.Shape{1, 5, 6, 1}},
		{window(2, 3, 1, 0), tensor.Shape{1, 9, 8, 5}, tensor.Shape{1, 3, 3, 5}},
		{oblong, tensor.Shape{2, 6, 9, 6}, tensor.Shape{2, 5, 5, 6}},
		{window(3, 2, 1, 0), tensor.Shape{2, 8, 10, 16}, tensor.Shape{2, 4, 5, 16}},
		{program.NewWindow([]int{3}, []int{2}, []int{1}, []int{1}), tensor.Shape{2, 11, 8}, tensor.Shape{2, 6, 8}},
		{program.NewWindow([]int{3, 2, 2}, []int{2, 2, 1}, []int{1, 1, 1}, []int{1, 0, 0}), tensor.Shape{2, 5, 4, 3, 8}, tensor.Shape{2, 3, 2, 2, 8}},
	} {
		note := describe(c.window)
		t.add(program.Pool{Window: c.window}, note, exact, c.y, t.Spoiled(20, c.x...))
		t.add(program.Pool{Window: c.window, Average: true}, note, summed, c.y, t.Signed(c.x...))
		t.add(program.MaxPoolGrad{Window: c.window}, note, summed, c.x, t.Spoiled(2, c.x...), t.Signed(c.y...))
		t.add(program.MaxPoolGrad{Window: c.window, ReLUGrad: true}, note, summed, c.x, t.Spoiled(5, c.x...), t.Signed(c.y...))
		for _, masks := range []bool{false, true} {
			t.addTrial(note, optest.Of(program.MaxPoolArgmax{Window: c.window, ReLUGrad: masks}, c.y, t.Spoiled(5, c.x...)))
		}
		positions := optest.Of(program.MaxPoolArgmax{Window: c.window, ReLUGrad: true}, c.y, t.Signed(c.x...))
		reference.Run(positions.Op, positions.In, positions.Out)
		t.add(program.MaxUnpool{Window: c.window}, note, summed, c.x, positions.Out[1], t.Signed(c.y...))
		t.add(program.AvgPoolGrad{Window: c.window}, note, summed, c.x, t.Signed(c.y...))
	}
}

func (t *table) resizes() {
	for _, c := range [][2]tensor.Shape{
		{{2, 5, 7, 19}, {2, 10, 14, 19}},
		{{1, 11, 9, 3}, {1, 4, 13, 3}},
		{{2, 1, 6, 1}, {2, 3, 6, 1}},
	} {
		t.add(program.Resize{}, fmt.Sprintf("to %v from", c[1]), summed, c[1], t.Signed(c[0]...))
		t.add(program.ResizeGrad{}, fmt.Sprintf("to %v from", c[0]), summed, c[0], t.Signed(c[1]...))
	}
}
