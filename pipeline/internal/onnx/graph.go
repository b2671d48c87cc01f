package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/dynamic"
)

// value is a tensor of the graph. Its axes that depend on the size of the batch are Unknown.
type value struct {
	name string
	tensor.Type
}

// graph gathers the parts of a GraphProto.
type graph struct {
	fields  map[string]tensor.Type
	weights map[string]tensor.Tensor

	nodes, initializers []message

	declared []value          // the inputs
	prepared map[string]value // the fields that preprocessing has made
	usesML   bool

	values map[*program.Buffer]value
	batch  string // an input, whose first axis is the batch
	layer  string // that is being translated
	err    error
}

func (g *graph) refuse(format string, args ...any) string {
	g.err = errors.Join(g.err, fmt.Errorf(format, args...))
	return ""
}

// node adds a node, and gives the name of its output.
func (g *graph) node(op string, inputs []string, attributes ...message) string {
	name := fmt.Sprintf("%s/%s_%d", g.layer, op, len(g.nodes))
	g.nodes = append(g.nodes, nodeProto(op, inputs, name, attributes...))
	return name
}

func (g *graph) apply(op string, inputs ...string) string { return g.node(op, inputs) }

func (g *graph) constant(t tensor.Tensor) string {
	name := fmt.Sprintf("%s/constant_%d", g.layer, len(g.initializers))
	g.initializers = append(g.initializers, tensorProto(name, t))
	return name
}

func (g *graph) scalar(number float32) string { return g.constant(tensor.Of([]float32{number})) }

func (g *graph) list(numbers ...int) string {
	wide := make([]int64, len(numbers))
	for i, n := range numbers {
		wide[i] = int64(n)
	}
	return g.constant(tensor.Of(wide, len(wide)))
}

// read gives an operand in the shape in which it is wanted.
func (g *graph) read(small, large program.Value) value {
	wanted := dynamic.Type(small, large)
	v, known := g.values[small.Buffer]
	if !known {
		v = g.declare(small.Buffer)
		g.values[small.Buffer] = v
	}
	if v.Shape.Equal(wanted.Shape) {
		return v
	}
	if axis := slices.Index(wanted.Shape, tensor.Unknown); axis >= 0 && !wanted.Shape[axis+1:].Known() {
		g.refuse("it reshapes a tensor in which two axes grow with the batch; ONNX can leave only one of them free")
	}
	return value{g.apply("Reshape", v.name, g.list(wanted.Shape...)), wanted} // To ONNX too, -1 is a length to infer.
}

// declare adds an input or a weight to the graph.
func (g *graph) declare(b *program.Buffer) value {
	if b.Region == program.State {
		g.initializers = append(g.initializers, tensorProto(b.Name, g.weights[b.Name]))
		return value{b.Name, g.weights[b.Name].Type}
	}
	if v, ok := g.prepared[b.Name]; ok {
		return g.as(v, b.DType)
	}
	return g.input(b.Name, tensor.Type{DType: b.DType, Shape: g.fields[b.Name].Shape})
}

// input declares a batch of samples, unless it has been declared.
func (g *graph) input(name string, sample tensor.Type) value {
	v := value{name, batchOf(sample)}
	switch at := slices.IndexFunc(g.declared, func(other value) bool { return other.name == name }); {
	case name == outputName:
		g.refuse("a field or a column is named %s, as the graph's output is; rename it", outputName)
	case at < 0:
		g.declared, g.batch = append(g.declared, v), name
	case !g.declared[at].Equal(v.Type):
		g.refuse("the name %s stands for two inputs of different types; read a column in one way only, and name no other field after it", name)
	}
	return v
}

func (g *graph) inputs() (infos []message) {
	for _, v := range g.declared {
		infos = append(infos, valueInfoProto(v.name, v.Type, true))
	}
	return infos
}

func batchOf(sample tensor.Type) tensor.Type {
	return tensor.Type{DType: sample.DType, Shape: slices.Concat(tensor.Shape{tensor.Unknown}, sample.Shape)}
}

// as casts a value, if it has another element type.
func (g *graph) as(v value, to tensor.DType) value {
	if v.DType != to {
		v.name, v.DType = g.cast(v.name, to), to
	}
	return v
}
