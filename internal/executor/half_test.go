package executor

import (
	"testing"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

func (d *draws) halfType() tensor.DType { return oneOf(d, tensor.Float16, tensor.BFloat16) }

func (d *draws) round() optest.Trial { return d.Rounding(d.halfType(), d.shape(1).Size()) }

// inHalf limits the scratch, so that even small operands are cut into pieces.
func (d *draws) inHalf(c optest.Trial) optest.Trial {
	c, _ = c.InHalf(d.halfType(), d.coin())
	c.ScratchLimit = oneOf(d, 1, 1<<10, 1<<12, 1<<14, 1<<16, 0)
	return c
}

func (d *draws) halfMove() optest.Trial {
	return d.inHalf(oneOf(d, d.pooling, d.pooling, d.resizing, d.slice, d.concat, d.permute)())
}

func (d *draws) halfProduct() optest.Trial { return d.inHalf(oneOf(d, d.convolution, d.matMul)()) }

func (d *draws) epilogue() program.Steps {
	return oneOf(d, program.Steps{}, program.Steps{Bias: d.coin(), ReLU: d.coin(), ReLUGrad: d.coin()})
}

func (d *draws) product(op program.Op, e program.Steps, a, b, out tensor.Shape) optest.Trial {
	in := []tensor.Tensor{d.Signed(a...), d.Signed(b...)}
	if e.Bias {
		in = append(in, d.Signed(out.Last()))
	}
	if e.ReLUGrad {
		in = append(in, d.Signed(out...))
	}
	return float32Trial(program.WithEpilogue(op, e.Epilogue()), optest.Tolerance{Limit: 1e-4, Floor: 1}, out, in...)
}

func (d *draws) matMul() optest.Trial {
	op := program.MatMul{TransposeA: d.coin(), TransposeB: d.coin()}
	m, k, n := d.between(1, 40), d.between(1, 40), d.between(1, 40)
	a, b, out := tensor.Shape{m, k}, tensor.Shape{k, n}, tensor.Shape{m, n}
	if op.TransposeA {
		a = tensor.Shape{k, m}
	}
	if op.TransposeB {
		b = tensor.Shape{n, k}
	}
	for _, factor := range []*tensor.Shape{&a, &b} {
		if d.coin() {
			*factor, out = append(tensor.Shape{2, 3}, *factor...), tensor.Shape{2, 3, m, n}
		}
	}
	return d.product(op, d.epilogue(), a, b, out)
}

func (d *draws) convolution() optest.Trial {
	op := program.Convolution{Window: program.NewWindow(nil, nil, nil, nil), Groups: d.between(1, 2)}
	channels, images := oneOf(d, 1, 3, 16), d.between(1, 3)
	x, y := tensor.Shape{images, d.between(1, 14), d.between(1, 9), channels * op.Groups}, tensor.Shape{images, 0, 0, oneOf(d, 2, 16)}
	for axis := program.Height; axis <= program.Width; axis++ {
		op.Size[axis], op.Stride[axis], op.Dilation[axis] = oneOf(d, 3, 3, 1, 2, 5), oneOf(d, 1, 1, 2, 3), oneOf(d, 1, 1, 2)
		op.Pad[axis] = d.between(0, (op.Size[axis]-1)*op.Dilation[axis])
		y[axis] = max((x[axis]-1+op.Pad[axis])/op.Stride[axis]+1-d.between(0, 3), 1)
	}
	kernel := op.KernelShape(x, y)
	return oneOf(d,
		d.product(program.Conv{Convolution: op}, d.epilogue(), x, kernel, y),
		d.product(program.ConvInputGrad{Convolution: op}, d.epilogue(), y, kernel, x),
		d.product(program.ConvKernelGrad{Convolution: op}, program.Steps{}, x, y, kernel))
}

func TestWideningNeedsLittleScratchForOneLargeImage(t *testing.T) {
	value := func(shape ...int) program.Value {
		return program.Value{Buffer: &program.Buffer{DType: tensor.Float16, Len: tensor.Shape(shape).Size()}, Shape: shape}
	}
	x, pooled, kernel := value(1, 512, 512, 64), value(1, 256, 256, 64), value(3, 3, 64, 64)
	same := program.CubicWindow(2, 3, 1, 1, 1)
	halving := program.CubicWindow(2, 2, 2, 1, 0)
	instr := func(op program.Op, out program.Value, in ...program.Value) program.Instr {
		return program.Instr{Op: op, In: in, Out: []program.Value{out}}
	}
	for _, in := range []program.Instr{
		instr(program.Conv{Convolution: program.Convolution{Window: same, Groups: 1}}, x, x, kernel),
		instr(program.ConvInputGrad{Convolution: program.Convolution{Window: same, Groups: 1}}, x, x, kernel),
		instr(program.ConvKernelGrad{Convolution: program.Convolution{Window: same, Groups: 1}}, kernel, x, x),
		instr(program.Pool{Window: halving}, pooled, x),
		instr(program.MaxPoolGrad{Window: halving}, x, x, pooled),
		instr(program.Slice{Start: []int{0, 128, 128, 0}}, pooled, x),
		instr(program.Concat{Axis: 3}, value(1, 512, 512, 128), x, x),
		instr(program.MatMul{}, x, x, value(64, 64)),
		instr(program.MatMul{TransposeA: true}, value(64, 64), value(1<<18, 64), value(1<<18, 64)),
	} {
		exe, err := Load(&program.Program{Instrs: []program.Instr{in}}, team.New(1), isa.Best())
		if err != nil {
			t.Fatal(err)
		}
		if exe.ScratchBytes() > x.Bytes()/4 {
			t.Errorf("%v takes %d bytes of scratch for an image of %d", in.Op, exe.ScratchBytes(), x.Bytes())
		}
	}
}
