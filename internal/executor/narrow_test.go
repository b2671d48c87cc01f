package executor

import (
	"testing"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/kernel/trial"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

func (d *draws) narrowType() tensor.DType { return oneOf(d, tensor.Float16, tensor.BFloat16) }

func (d *draws) round() trial.Trial { return d.Rounding(d.narrowType(), d.shape(1).Size()) }

// narrow limits the scratch, so that even small operands are cut into pieces.
func (d *draws) narrow(c trial.Trial) trial.Trial {
	c, _ = c.Narrowed(d.narrowType(), d.coin())
	c.ScratchLimit = oneOf(d, 1, 1<<10, 1<<12, 1<<14, 1<<16, 0)
	return c
}

func (d *draws) narrowMove() trial.Trial {
	return d.narrow(oneOf(d, d.pooling, d.pooling, d.resizing, d.slice, d.concat, d.transpose)())
}

func (d *draws) narrowProduct() trial.Trial { return d.narrow(oneOf(d, d.convolution, d.matMul)()) }

func (d *draws) epilogue() program.Epilogue {
	return oneOf(d, program.Epilogue{}, program.Epilogue{Bias: d.coin(), ReLU: d.coin(), Gate: d.coin()})
}

func (d *draws) product(op program.Op, e program.Epilogue, a, b, out tensor.Shape) trial.Trial {
	in := []tensor.Tensor{d.Signed(a...), d.Signed(b...)}
	if e.Bias {
		in = append(in, d.Signed(out.Last()))
	}
	if e.Gate {
		in = append(in, d.Signed(out.Size()))
	}
	return float32Trial(op, trial.Tolerance{Limit: 1e-4, Floor: 1}, out, in...)
}

func (d *draws) matMul() trial.Trial {
	op := program.MatMul{TransposeA: d.coin(), TransposeB: d.coin(), Epilogue: d.epilogue()}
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
	return d.product(op, op.Epilogue, a, b, out)
}

func (d *draws) convolution() trial.Trial {
	op := program.Conv{Groups: d.between(1, 2), Epilogue: d.epilogue()}
	channels, images := oneOf(d, 1, 3, 16), d.between(1, 3)
	x, y := tensor.Shape{images, d.between(1, 14), d.between(1, 9), channels * op.Groups}, tensor.Shape{images, 0, 0, oneOf(d, 2, 16)}
	for axis := range 2 {
		op.Size[axis], op.Stride[axis], op.Dilation[axis] = oneOf(d, 3, 3, 1, 2, 5), oneOf(d, 1, 1, 2, 3), oneOf(d, 1, 1, 2)
		op.Pad[axis] = d.between(0, (op.Size[axis]-1)*op.Dilation[axis])
		y[1+axis] = max((x[1+axis]-1+op.Pad[axis])/op.Stride[axis]+1-d.between(0, 3), 1)
	}
	kernel := tensor.Shape{op.Size[0], op.Size[1], channels, y[3]}
	return oneOf(d,
		d.product(op, op.Epilogue, x, kernel, y),
		d.product(program.ConvInputGrad(op), op.Epilogue, y, kernel, x),
		d.product(program.ConvKernelGrad{Window: op.Window, Groups: op.Groups}, program.Epilogue{}, x, y, kernel))
}

func TestWideningNeedsLittleScratchForOneLargeImage(t *testing.T) {
	value := func(shape ...int) program.Value {
		return program.Value{Buffer: &program.Buffer{DType: tensor.Float16, Len: tensor.Shape(shape).Size()}, Shape: shape}
	}
	x, pooled, kernel := value(1, 512, 512, 64), value(1, 256, 256, 64), value(3, 3, 64, 64)
	same := program.Window{Size: [2]int{3, 3}, Stride: [2]int{1, 1}, Dilation: [2]int{1, 1}, Pad: [2]int{1, 1}}
	halving := program.Window{Size: [2]int{2, 2}, Stride: [2]int{2, 2}, Dilation: [2]int{1, 1}}
	instr := func(op program.Op, out program.Value, in ...program.Value) program.Instr {
		return program.Instr{Op: op, In: in, Out: []program.Value{out}}
	}
	for _, in := range []program.Instr{
		instr(program.Conv{Window: same, Groups: 1}, x, x, kernel),
		instr(program.ConvInputGrad{Window: same, Groups: 1}, x, x, kernel),
		instr(program.ConvKernelGrad{Window: same, Groups: 1}, kernel, x, x),
		instr(program.Pool{Window: halving}, pooled, x),
		instr(program.MaxPoolGrad{Window: halving}, x, x, pooled),
		instr(program.Slice{Start: []int{0, 128, 128, 0}}, pooled, x),
		instr(program.Concat{}, value(1, 512, 512, 128), x, x),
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
