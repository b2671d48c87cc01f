package onnx

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/dynamic"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/tooltest"
)

// net builds a graph on a batch x. Its weights are seeded by their names.
type net struct {
	graph   *autodiff.Graph
	weights map[string]tensor.Tensor
	x       *autodiff.Node
}

func noise(name string, shape ...int) tensor.Tensor {
	t, key := tensor.New(tensor.Float32, shape...), random.Seed(1).Named(name)
	for i := range t.Float32s() {
		t.Float32s()[i] = key.Float32(i) - 0.5
	}
	return t
}

func (n *net) leaf(name string, region program.Region, shape tensor.Shape) *autodiff.Node {
	buffer := &program.Buffer{Name: name, Region: region, DType: tensor.Float32, Len: shape.Size()}
	return n.graph.Leaf(program.Value{Buffer: buffer, Shape: shape})
}

// weight adds the graph's one weight.
func (n *net) weight(shape ...int) *autodiff.Node {
	n.weights["w"] = noise("w", shape...)
	return n.leaf("w", program.State, shape)
}

// example is a graph on samples of a shape.
type example struct {
	sample tensor.Shape
	build  func(n *net) *autodiff.Node
}

func (e example) lower(batch int) (*program.Program, map[string]tensor.Tensor) {
	n := &net{graph: autodiff.New(), weights: map[string]tensor.Tensor{}}
	n.graph.Origin.Layer = "layer"
	n.x = n.leaf("x", program.Input, slices.Concat(tensor.Shape{batch}, e.sample))
	return n.graph.Lower("test", e.build(n)), n.weights
}

func (e example) encode() ([]byte, error) {
	small, weights := e.lower(smallBatch)
	large, _ := e.lower(largeBatch)
	m := newModel(&dynamic.Trace{Small: small, Large: large}, map[string]tensor.Type{"x": {DType: tensor.Float32, Shape: e.sample}})
	file, err := m.Encode("test", weights, func([]Input) (map[string]string, error) { return map[string]string{"key": "value"}, nil })
	if err != nil {
		return nil, err
	}
	return file.Data, nil
}

// evaluate runs the example on the reference ops.
func (e example) evaluate(x tensor.Tensor) tensor.Tensor {
	p, weights := e.lower(x.Shape[0])
	passes.Optimize(p, passes.Options{Plain: true, Target: target})
	var regions [program.Regions][]byte
	regions[program.Input], regions[program.State], regions[program.Arena] = x.Data, weights["w"].Data, tensor.Alloc(p.ArenaBytes)
	reference.RunProgram(p, &regions)
	out := p.Outputs[0]
	return tensor.Tensor{Type: out.Type(), Data: regions[out.Region][out.Offset:][:out.Bytes()]}
}

func window(size, stride, dilation, pad []int) program.Window {
	return program.NewWindow(size, stride, dilation, pad)
}

// expressible holds attributes that no layer sets yet, each with what its ONNX nodes must say.
var expressible = map[string]struct {
	example
	want []string
}{
	"grouped, dilated transposed convolution": {example{tensor.Shape{4, 5, 6}, func(n *net) *autodiff.Node {
		return n.x.ConvTranspose(n.weight(3, 2, 2, 6), window([]int{3, 2}, []int{2, 1}, []int{1, 3}, []int{1, 0}), 2, []int{8, 8})
	}}, []string{"ConvTranspose", "group=2", "dilations=[1 3]", "strides=[2 1]", "pads=[1 0 0 0]"}},
	"convolution of a sequence": {example{tensor.Shape{9, 4}, func(n *net) *autodiff.Node {
		return n.x.Conv(n.weight(3, 2, 6), window([]int{3}, []int{2}, []int{2}, []int{2}), 2, []int{5})
	}}, []string{"Conv", "group=2", "dilations=[2]", "pads=[2 2]"}},
	"pool of a volume": {example{tensor.Shape{4, 5, 6, 2}, func(n *net) *autodiff.Node {
		return n.x.Pool(program.Pool{Window: window([]int{2, 3, 2}, []int{2, 1, 2}, []int{1, 1, 1}, []int{0, 1, 0})}, []int{2, 5, 3})
	}}, []string{"MaxPool", "kernel_shape=[2 3 2]", "pads=[0 1 0 0 1 0]"}},
	"slice of the channels, padded on another axis": {example{tensor.Shape{3, 4, 5}, func(n *net) *autodiff.Node {
		return n.x.Slice([]int{0, -1, 0, 2}, tensor.Shape{n.x.Shape[0], 6, 4, 2})
	}}, []string{"Slice", "Pad"}},
	"permute": {example{tensor.Shape{4, 5, 6}, func(n *net) *autodiff.Node {
		return n.x.Permute(0, 3, 1, 2)
	}}, []string{"Transpose", "perm=[0 3 1 2]"}},
	"concat on a middle axis": {example{tensor.Shape{4, 5}, func(n *net) *autodiff.Node {
		return autodiff.Concat(1, n.x, n.x.Square())
	}}, []string{"Concat", "axis=1"}},
	"iota": {example{tensor.Shape{4, 5}, func(n *net) *autodiff.Node {
		return n.x.Mul(n.graph.Iota(5))
	}}, []string{"Mul"}},
	"layer norm": {example{tensor.Shape{4, 5}, func(n *net) *autodiff.Node {
		y, _, _ := n.x.Standardize(n.weight(5), 1e-5, 2)
		return y
	}}, []string{"ReduceSum", "Sqrt"}},
	"causal attention with a mask": {example{tensor.Shape{6, 4, 3}, func(n *net) *autodiff.Node {
		shared := n.x.Slice([]int{0, 0, 1, 0}, n.x.Shape.With(2, 2))
		mask := n.x.Sum(2, 3).Reshape(n.x.Shape[:2]...).Apply(program.ReLU)
		return autodiff.Attention(n.x, shared, shared.Square(), autodiff.AttentionOptions{Causal: true, Mask: mask})
	}}, []string{"MatMul", "Where"}},
	"mean over the batch": {example{tensor.Shape{4}, func(n *net) *autodiff.Node {
		return n.x.Sub(n.x.Mean(0))
	}}, []string{"Shape", "ReduceSum"}},
}

// fields decodes one field of a message, as often as it occurs: the bytes of each, or its number.
func fields(m []byte, want protowire.Number) (values [][]byte, numbers []int) {
	for len(m) > 0 {
		number, kind, size := protowire.ConsumeField(m)
		_, _, tag := protowire.ConsumeTag(m)
		if number == want && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(m[tag:])
			values = append(values, value)
		} else if number == want {
			value, _ := protowire.ConsumeVarint(m[tag:])
			numbers = append(numbers, int(value))
		}
		m = m[size:]
	}
	return values, numbers
}

// words lists the operators in a file, and their integer attributes as name=value.
func words(file []byte) (list []string) {
	const graphField, nodeField, opField, attributeField, nameField, intField, intsField = 7, 1, 4, 5, 1, 3, 8
	graphs, _ := fields(file, graphField)
	nodes, _ := fields(graphs[0], nodeField)
	for _, node := range nodes {
		op, _ := fields(node, opField)
		list = append(list, string(op[0]))
		attributes, _ := fields(node, attributeField)
		for _, a := range attributes {
			name, _ := fields(a, nameField)
			if _, one := fields(a, intField); one != nil {
				list = append(list, fmt.Sprintf("%s=%d", name[0], one[0]))
			} else if _, many := fields(a, intsField); many != nil {
				list = append(list, fmt.Sprintf("%s=%d", name[0], many))
			}
		}
	}
	return list
}

func TestEveryAttributeReachesTheFile(t *testing.T) {
	for name, c := range expressible {
		file, err := c.encode()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, want := range c.want {
			if got := words(file); !slices.Contains(got, want) {
				t.Errorf("%s: there is no %s in %q", name, want, got)
			}
		}
	}
}

func TestWhatONNXCannotExpressIsRefused(t *testing.T) {
	for want, build := range map[string]func(n *net) *autodiff.Node{
		"no operator for lgamma": func(n *net) *autodiff.Node { return n.x.Apply(program.Lgamma) },
		"no operator for":        func(n *net) *autodiff.Node { return n.x.ArgMax() },
		"cuts or pads an axis that grows with the batch": func(n *net) *autodiff.Node {
			return n.x.Slice([]int{1, 0, 0, 0}, n.x.Shape.With(0, n.x.Shape[0]-1))
		},
		"only whole factors": func(n *net) *autodiff.Node { return n.x.Resize([]int{9, 9}) },
		"windows stop before the end": func(n *net) *autodiff.Node {
			return n.x.Pool(program.Pool{Window: window([]int{2, 2}, []int{2, 2}, []int{1, 1}, []int{0, 0})}, []int{2, 2})
		},
		"slides along an axis that grows with the batch": func(n *net) *autodiff.Node {
			rows := n.x.Shape[0] * 6
			return n.x.Reshape(1, rows, 6, 2).Pool(program.Pool{Window: window([]int{2, 2}, []int{2, 2}, []int{1, 1}, []int{0, 0})}, []int{rows / 2, 3})
		},
	} {
		_, err := example{tensor.Shape{6, 6, 2}, build}.encode()
		if err == nil || !strings.HasPrefix(err.Error(), "in layer, ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

// The batch here has a size that the export never saw.
func TestONNXRuntimeAgreesWithTheReferenceOps(t *testing.T) {
	python, args := tooltest.Python(t, "onnx, onnxruntime"), []string{filepath.Join("testdata", "compare.py")}
	names := slices.Sorted(maps.Keys(expressible))
	for _, name := range names {
		e, dir := expressible[name], t.TempDir()
		x := noise("x", slices.Concat([]int{5}, e.sample)...)
		file, err := e.encode()
		err = errors.Join(err,
			folder.WriteBytes(filepath.Join(dir, "model.onnx"), file),
			folder.Write(filepath.Join(dir, "inputs.npz"), func(w io.Writer) error { return npy.WriteZip(w, []string{"0.x"}, []tensor.Tensor{x}) }),
			folder.Write(filepath.Join(dir, "output.npy"), func(w io.Writer) error { return npy.Write(w, e.evaluate(x)) }))
		if err != nil {
			t.Fatal(err)
		}
		args = append(args, dir)
	}
	var distances []float64
	python(&distances, args...)
	for i, name := range names {
		if distances[i] > 1e-5 {
			t.Errorf("%s differs by %g", name, distances[i])
		}
	}
}
