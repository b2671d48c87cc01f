package onnx

import (
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/preprocessing"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/internal/tensor"
)

// workingType is the floating-point type that holds the values of another. Runtimes have all their operators for it.
func workingType(t tensor.DType) tensor.DType {
	if t == tensor.Float32 || t.Size() <= 2 {
		return tensor.Float32
	}
	return tensor.Float64
}

// numbers gives a constant, which is a scalar if it is one number.
func (g *graph) numbers(t tensor.DType, values ...float64) string {
	if len(values) == 1 {
		return g.constant(tensor.Of(values).As(t))
	}
	return g.constant(tensor.Of(values, len(values)).As(t))
}

// follow applies steps, which are written for a sample, to batches of some fields.
func (g *graph) follow(steps []preprocessing.Step, fields map[string]value) {
	for _, s := range steps {
		var in []value
		for _, name := range s.Inputs {
			in = append(in, fields[name])
		}
		var out value
		if e, ok := s.Op.(preprocessing.Expression); ok {
			out = g.expression(e, s.Inputs, in)
		} else {
			out = g.step(s.Op, in[0], s.Type)
		}
		out.Shape = batchOf(s.Type).Shape
		fields[s.Output] = g.as(out, s.Type.DType)
	}
}

// step gives an op's result in any element type. The caller knows its shape.
func (g *graph) step(op preprocessing.Op, x value, out tensor.Type) value {
	work := workingType(x.DType)
	result := func(name string, t tensor.DType) value { return value{name, tensor.Type{DType: t}} }
	switch op := op.(type) {
	case preprocessing.Cast:
		if x.DType == out.DType || out.DType.IsFloat() || out.DType == tensor.Bool {
			return x
		}
		limits := tensor.Of([]float64{math.Inf(-1), math.Inf(1)}, 2).As(out.DType).As(tensor.Float64)
		return result(g.clip(g.as(x, tensor.Float64), tensor.View[float64](limits.Data)...), tensor.Float64)
	case preprocessing.Affine:
		scaled := g.apply("Mul", g.as(x, tensor.Float32).name, g.numbers(tensor.Float32, op.Scale...))
		return result(g.apply("Add", scaled, g.numbers(tensor.Float32, op.Offset...)), tensor.Float32)
	case preprocessing.Clip:
		return result(g.clip(g.as(x, work), op.Low, op.High), work)
	case preprocessing.Threshold:
		return result(g.apply("GreaterOrEqual", g.as(x, work).name, g.numbers(work, op.At)), tensor.Bool)
	case preprocessing.Remap:
		return result(g.lookUp(g.as(x, tensor.Int64).name, attribute("keys_int64s", op.From), op.To, -1), tensor.Int64)
	case preprocessing.OneHot:
		if len(x.Shape) > len(out.Shape) {
			x.name = g.apply("Squeeze", x.name, g.list(-1))
		}
		return result(g.oneHot(g.as(x, tensor.Int32), out.Shape.Last()), tensor.Float32)
	case preprocessing.Argmax:
		return result(g.node("ArgMax", []string{g.as(x, tensor.Float32).name}, attribute("axis", -1), attribute("keepdims", 0)), tensor.Int64)
	case preprocessing.Standardize:
		return result(g.standardize(x, op.Whole), tensor.Float64)
	case preprocessing.Reshape:
		return result(g.apply("Reshape", x.name, g.list(batchOf(out).Shape...)), x.DType)
	case preprocessing.Transpose:
		axes := []int{0}
		for _, axis := range op.Axes {
			axes = append(axes, axis+1)
		}
		return result(g.transpose(x.name, axes...), x.DType)
	case preprocessing.Slice:
		return result(g.apply("Slice", x.name, g.list(op.Start), g.list(op.Stop), g.list(op.Axis+1)), x.DType)
	case preprocessing.CropOrPad:
		offsets := g.apply("Div", g.apply("Sub", g.size(x.name, len(op.Size)), g.list(op.Size...)), g.list(2))
		return result(g.frame(g.as(x, work), offsets, op.Size, op.Fill), work)
	case preprocessing.Resize:
		return g.resizeSample(op, x)
	case preprocessing.Picture:
		return result(g.picture(op, x, out.Shape.Last()), tensor.Float32)
	}
	panic(fmt.Sprintf("onnx: %T is no op of preprocessing", op))
}

func (g *graph) clip(x value, limits ...float64) string {
	return g.apply("Clip", x.name, g.numbers(x.DType, limits[0]), g.numbers(x.DType, limits[1]))
}

// standardize computes in float64, and gives 0 where all the values are equal.
func (g *graph) standardize(x value, whole bool) string {
	last := len(x.Shape) - 1
	if whole {
		last++
	}
	axes, values := g.list(autodiff.Axes(1, last)...), g.as(x, tensor.Float64).name
	values = g.apply("Sub", values, g.apply("ReduceMin", values, axes)) // A constant channel is now exactly 0.
	centred := g.apply("Sub", values, g.apply("ReduceMean", values, axes))
	deviation := g.apply("Sqrt", g.apply("ReduceMean", g.apply("Mul", centred, centred), axes))
	return g.apply("Div", centred, g.apply("Max", deviation, g.numbers(tensor.Float64, math.SmallestNonzeroFloat32)))
}

// expression runs a program for one sample over the batch, as a Scan. Its reductions and its broadcasts then mean what
// they do in the input pipeline.
func (g *graph) expression(op preprocessing.Expression, names []string, in []value) value {
	if len(in) == 0 {
		return value{name: g.refuse("the expression %v reads no field, so nothing tells the size of its batch", op.Expr)}
	}
	sample, scope := autodiff.New(), fmt.Sprint(g.layer, "/expr_", len(g.nodes))
	body := &graph{values: map[*program.Buffer]value{}, layer: scope}
	var leaves []*autodiff.Node
	var batches []string
	for i, x := range in {
		t := sampleOf(x.Type)
		buffer := &program.Buffer{Name: scope + "/" + names[i], Region: program.Input, DType: t.DType, Len: t.Shape.Size()}
		leaves, batches = append(leaves, sample.Leaf(program.Value{Buffer: buffer, Shape: t.Shape})), append(batches, x.name)
		body.values[buffer] = value{buffer.Name, t}
		body.declared = append(body.declared, body.values[buffer])
	}
	node, err := op.Expr.Build(sample, leaves)
	if err != nil {
		return value{name: g.refuse("%v", err)}
	}
	p := sample.Lower(scope, node)
	passes.Optimize(p, passes.Options{Plain: true, Target: target})
	for i := range p.Instrs {
		p.Instrs[i].Layer = scope
	}
	out := body.program(p, p)
	if body.err != nil {
		return value{name: g.refuse("%v", body.err)}
	}
	out.name = body.apply("Identity", out.name)
	proto := graphProto(scope, body.nodes, body.initializers, body.inputs(), valueInfoProto(out.name, out.Type, false))
	return value{g.node("Scan", batches, attribute("body", proto), attribute("num_scan_inputs", len(in))), out.Type}
}
