// Package bf16 multiplies and convolves bfloat16 tensors without widening them, with AVX-512's VDPBF16PS.
//
// That instruction multiplies a pair of elements by another, and adds both products to a float32. Every op here is one
// or more matrix products whose factors are packed into such pairs, a block at a time. Packing also gathers the windows
// of a convolution. The order of each sum depends on the shapes alone.
//
// Two things differ from the float32 kernels: subnormal numbers count as zero, and padding is multiplied like any other
// zero, so it makes NaN of an infinity.
package bf16

import (
	"math"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Plan plans a verified MatMul, or a pass of a convolution of one group, whose factors are BFloat16. It declines
// anything else, a convolution that is mostly padding, and an instruction for which one thread would need more than
// limit bytes of scratch, if limit is above 0. The number of threads never changes whether it declines.
func (r *Routines) Plan(m kernel.Machine, limit int, instr program.Instr) (plan kernel.Plan, ok bool) {
	steps, simple := instr.SimpleEpilogue()
	known := program.Steps{Bias: steps.Bias, ReLU: steps.ReLU, ReLUGrad: steps.ReLUGrad}
	if !simple || steps != known || len(instr.In) < 2 || instr.In[0].DType != tensor.BFloat16 {
		return plan, false
	}
	room := math.MaxInt
	if limit > 0 {
		room = limit / tensor.Float32.Size()
	}
	products := lower(instr.Op, instr.In[0].Shape, instr.In[1].Shape, instr.Out[0].Shape)
	for _, p := range products {
		p.routines, p.machine, p.steps, p.in, p.result = r, m, steps, program.Types(instr.In), instr.Out[0].DType
		if !p.plan(room) {
			return kernel.Plan{}, false
		}
		plan.ScratchLen = max(plan.ScratchLen, p.scratchLen())
	}
	plan.Name = "bfloat16 pairs " + r.name
	plan.Run = func(c *kernel.Call) {
		for _, p := range products {
			p.run(c)
		}
	}
	return plan, len(products) > 0
}

// lower gives the products that make up an op, or none if it does not suit.
func lower(op program.Op, a, b, out tensor.Shape) []*product {
	switch op := op.(type) {
	case program.MatMul:
		return []*product{matMul(op, a, b, out)}
	case program.Conv:
		if x, ok := windows(op.Convolution, a, out); ok {
			return []*product{newProduct(factor{view: x}, factor{view: flat(b), depthMajor: true}, flat(out))}
		}
	case program.ConvKernelGrad:
		if x, ok := windows(op.Convolution, a, b); ok {
			return []*product{newProduct(factor{view: x, depthMajor: true}, factor{view: flat(b), depthMajor: true}, flat(out))}
		}
	case program.ConvInputGrad:
		if _, ok := windows(op.Convolution, out, a); ok {
			return inputGrad(op.Window, a, out)
		}
	}
	return nil
}

// flat views a tensor as a matrix whose columns are its last axis.
func flat(s tensor.Shape) view { return matrix(s.Size()/s.Last(), s.Last()) }

func matMul(op program.MatMul, a, b, out tensor.Shape) *product {
	if len(b) == 2 && !op.TransposeA { // the batch is one tall matrix
		a = tensor.Shape{a.Size() / a.Last(), a.Last()}
	}
	stack := func(s tensor.Shape, depthMajor bool) factor {
		f := factor{view: flat(s), depthMajor: depthMajor}
		if len(s) > 2 {
			f.batchRows = s[len(s)-2]
		}
		return f
	}
	return newProduct(stack(a, op.TransposeA), stack(b, !op.TransposeB), flat(out))
}

// pixels views a batch of volumes as a matrix with a row for each pixel.
func pixels(s tensor.Shape) (v view) {
	s = program.Volume(s)
	for i := range v.axes {
		v.axes[i] = whole(s[i], s[i+1:].Size())
	}
	v.run = s.Last()
	return v
}

// leastFilled is the share of the windows that must lie inside x. The float32 kernels skip the padding, so at a half
// they have caught up with an instruction that is twice as fast.
const leastFilled = 0.6

// windows views x as the matrix [pixels of y, taps·channels], and reports whether the convolution suits this package.
func windows(c program.Convolution, x, y tensor.Shape) (v view, ok bool) {
	v = pixels(x)
	for i, positions := range program.Volume(y)[1:4] {
		a := &v.axes[i+1]
		a.positions, a.taps, a.first, a.step, a.dilation = positions, c.Size[i], -c.Pad[i], c.Stride[i], c.Dilation[i]
	}
	ok = c.Groups == 1 && !c.FiltersFirst && v.filled() >= leastFilled
	v.joinRuns()
	return v, ok
}

// inputGrad has a product for each phase of dx: the pixels whose coordinates leave the same remainders when divided by
// the stride. Those all meet the same taps, so each phase is a convolution of dy with a stride of 1.
func inputGrad(w program.Window, dy, dx tensor.Shape) (products []*product) {
	var phases [3]int
	for i := range phases {
		phases[i] = min(w.Stride[i], program.Volume(dx)[i+1])
	}
	for phase := range phases[0] * phases[1] * phases[2] {
		in, out := pixels(dy), pixels(dx)
		weights, tapStride := matrix(out.run, in.run), out.run*in.run // [channels, taps·filters]
		for i := 2; i >= 0; i-- {
			remainder, x, y := phase%phases[i], &out.axes[i+1], &in.axes[i+1]
			x.first, x.step, x.positions = remainder, w.Stride[i], kernel.Chunks(x.size-remainder, w.Stride[i])
			taps := phaseTaps(w, i, remainder)
			y.positions, y.taps = x.positions, taps.taps
			y.first, y.dilation = (remainder+w.Pad[i]-taps.first*w.Dilation[i])/w.Stride[i], -taps.dilation*w.Dilation[i]/w.Stride[i]
			taps.stride = tapStride
			weights.axes[i], tapStride, phase = taps, tapStride*w.Size[i], phase/phases[i]
		}
		in.joinRuns()
		products = append(products, newProduct(factor{view: in}, factor{view: weights}, out))
	}
	return products
}

// phaseTaps gives the taps along axis i of a kernel that meet a phase. They run backwards, so that dy is read forwards.
func phaseTaps(w program.Window, i, remainder int) axis {
	a := axis{positions: 1, size: w.Size[i]}
	for tap := range w.Size[i] {
		if (remainder+w.Pad[i]-tap*w.Dilation[i])%w.Stride[i] == 0 {
			a.taps, a.first, a.dilation = a.taps+1, tap, a.first-tap
		}
	}
	return a
}
