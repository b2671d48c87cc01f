package cuda_test

import (
	"testing"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/internal/tensor"
)

// classifierStep is a step of SGD on two convolutions with pools and two dense layers.
func classifierStep(o passes.Options) *program.Program {
	g, stateBytes := autodiff.New(), 0
	declare := func(shape ...int) program.Value {
		buffer := &program.Buffer{Region: program.State, DType: tensor.Float32, Len: tensor.Shape(shape).Size(), Offset: stateBytes}
		stateBytes += tensor.Align(buffer.Bytes())
		return program.Value{Buffer: buffer, Shape: shape}
	}
	var weights []program.Value
	var variables []*autodiff.Node
	weight := func(shape ...int) *autodiff.Node {
		weights = append(weights, declare(shape...))
		variables = append(variables, g.Variable(weights[len(weights)-1]))
		return variables[len(variables)-1]
	}
	window := func(size, stride int) program.Window {
		return program.CubicWindow(2, size, stride, 1, 0)
	}

	x := g.Leaf(declare(2, 14, 14, 1))
	for _, filters := range []int{4, 8} {
		side := x.Shape[1] - 2
		x = x.Conv(weight(3, 3, x.Shape.Last(), filters), window(3, 1), 1, []int{side, side}).Add(weight(filters)).Apply(program.ReLU)
		x = x.Pool(program.Pool{Window: window(2, 2)}, []int{side / 2, side / 2})
	}
	x = x.Reshape(2, 32).MatMul(weight(32, 16)).Add(weight(16)).Apply(program.ReLU).MatMul(weight(16, 10)).Add(weight(10))
	loss := g.Leaf(declare(2, 10)).Mul(x.LogSoftmax()).Total().Over(-2)

	rate, one, zero := g.Scalar(0.01), g.Scalar(1), g.Scalar(0)
	for i, gradient := range must(g.Gradients(loss, one, variables)) {
		g.Effect(program.Update{Rule: program.SGD}, []*autodiff.Node{gradient, rate, one, zero, one}, weights[i])
	}
	p := g.Lower("classifier", loss)
	passes.Optimize(p, o)
	return p
}

func TestFusingSavesMemoryTraffic(t *testing.T) {
	d := ownKernels(t, "").open(0)
	cost := func(o passes.Options) device.Cost {
		p := classifierStep(o)
		return must(d.Load(p)).Cost()
	}
	plain, fused := cost(passes.Options{Target: d.Target(), Plain: true}), cost(passes.Options{Target: d.Target()})
	if fused.BytesMoved > plain.BytesMoved/2 || fused.Launches > plain.Launches {
		t.Errorf("a step costs %+v as written, and %+v fused", plain, fused)
	}
}
