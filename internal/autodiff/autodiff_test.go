package autodiff_test

import (
	"math"
	"testing"

	. "github.com/pipe/pipe/internal/autodiff" //nolint:revive // The cases read as formulas.
	"github.com/pipe/pipe/internal/executor"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
)

type shapes = []tensor.Shape

// function is a case: something computed from variables of given shapes, whose values lie in (-1, 1).
type function struct {
	name   string
	shapes shapes
	f      func(x ...*Node) *Node
}

func unary(code program.Opcode, shift float64) function {
	return function{code.String(), shapes{{3, 5}}, func(x ...*Node) *Node { return x[0].Plus(shift).Apply(code) }}
}

func binary(code program.Opcode, shift float64) function {
	return function{code.String(), shapes{{3, 1, 4}, {2, 1}}, func(x ...*Node) *Node {
		return Apply(code, x[0].Plus(shift), x[1].Plus(shift))
	}}
}

func window(size, stride, dilation, pad int) program.Window {
	return program.NewWindow([]int{size, size}, []int{stride, 1}, []int{1, dilation}, []int{pad, pad})
}

func standardized(x, gain *Node, axes ...int) *Node {
	y, _, _ := x.Standardize(gain, 1e-2, axes...)
	return y
}

var functions = []function{
	unary(program.Neg, 0), unary(program.Abs, 0), unary(program.Sqrt, 2), unary(program.Exp, 0), unary(program.Log, 2),
	unary(program.Cos, 0), unary(program.Tanh, 0), unary(program.Sigmoid, 0), unary(program.Softplus, 0),
	unary(program.Erf, 0), unary(program.Lgamma, 2), unary(program.ReLU, 0), unary(program.GELU, 0), unary(program.SiLU, 0),
	binary(program.Add, 0), binary(program.Sub, 0), binary(program.Mul, 0), binary(program.Div, 2), binary(program.Pow, 2),
	binary(program.Min, 0), binary(program.Max, 0), binary(program.ReLUGrad, 0),
	{"where", shapes{{4, 3}, {3}, {4, 1}}, func(x ...*Node) *Node { return x[0].Less(x[1]).Where(x[1], x[2]).Add(x[0]) }},
	{"fan-out", shapes{{2, 3}}, func(x ...*Node) *Node { return x[0].Mul(x[0]).Add(x[0].Apply(program.Tanh)).Add(x[0]) }},
	{"scalar fan-out", shapes{{}}, func(x ...*Node) *Node { return x[0].Square().Add(x[0].Apply(program.Exp)) }},
	{"sum of apart axes", shapes{{2, 3, 4, 2}}, func(x ...*Node) *Node { return x[0].Sum(0, 2) }},
	{"mean", shapes{{2, 3, 4}}, func(x ...*Node) *Node { return x[0].Mean(-1) }},
	{"max", shapes{{2, 3, 2}}, func(x ...*Node) *Node { return x[0].Extreme(program.Largest, 0, 2) }},
	{"min", shapes{{3, 3}}, func(x ...*Node) *Node { return x[0].Extreme(program.Smallest, 1) }},
	{"softmax", shapes{{3, 5}}, func(x ...*Node) *Node { return x[0].Softmax() }},
	{"cross-entropy", shapes{{3, 5}}, func(x ...*Node) *Node { return x[0].CrossEntropy(x[0].Graph().Iota(3).Reshape(3, 1), 0) }},
	{"smoothed cross-entropy", shapes{{2, 5}}, func(x ...*Node) *Node { return x[0].CrossEntropy(x[0].Graph().Iota(2).Reshape(2, 1), 0.2) }},
	{"standardize the batch", shapes{{3, 2, 4}, {4}}, func(x ...*Node) *Node { return standardized(x[0], x[1], 0, 1) }},
	{"standardize groups", shapes{{2, 3, 2, 2}}, func(x ...*Node) *Node { return standardized(x[0], x[0].Const(1), 1, 3) }},
	{"broadcast", shapes{{2, 1, 3}}, func(x ...*Node) *Node { return x[0].Broadcast(tensor.Shape{2, 4, 3}).Reshape(8, 3) }},
	{"slice", shapes{{2, 5, 4}}, func(x ...*Node) *Node { return x[0].Slice([]int{0, 1, -1}, tensor.Shape{2, 3, 6}) }},
	{"concat", shapes{{2, 3}, {2, 1}}, func(x ...*Node) *Node { return Concat(-1, x[0], x[1], x[0]) }},
	{"concat of rows", shapes{{2, 1, 3}, {2, 4, 3}}, func(x ...*Node) *Node { return Concat(1, x...) }},
	{"permute", shapes{{2, 3, 4, 2}}, func(x ...*Node) *Node { return x[0].Permute(2, 0, 3, 1) }},
	{"iota", shapes{{2, 3}}, func(x ...*Node) *Node { return x[0].Mul(x[0].Graph().Iota(3)) }},
	{"an op that has only a decomposition", shapes{{3, 4, 2}}, func(x ...*Node) *Node {
		return Concat(1, x[0].Graph().Call(program.Moments{From: 1, To: 2}, nil, x[0])...)
	}},
	{"factors stored transposed", shapes{{2, 4, 3}, {5, 4}}, func(x ...*Node) *Node {
		return x[0].Graph().Call(program.MatMul{TransposeA: true, TransposeB: true}, nil, x...)[0]
	}},
	{"gather", shapes{{4, 3}, {5}}, func(x ...*Node) *Node { return x[0].Gather(x[1].Times(2).Plus(2)) }},
	{"matmul by a matrix", shapes{{2, 3, 4}, {4, 5}}, func(x ...*Node) *Node { return x[0].MatMul(x[1]) }},
	{"matmul broadcast", shapes{{2, 1, 3, 4}, {3, 5, 4}}, func(x ...*Node) *Node { return x[0].MatMul(x[1].Transpose()) }},
	{"matmul of a transpose", shapes{{2, 4, 3}}, func(x ...*Node) *Node { return x[0].Transpose().MatMul(x[0]) }},
	{"dense layers", shapes{{3, 4}, {4, 5}, {5}, {5, 2}}, func(x ...*Node) *Node {
		return x[0].MatMul(x[1]).Add(x[2]).Apply(program.ReLU).MatMul(x[3])
	}},
	{"attention", shapes{{2, 3, 2, 4}, {2, 5, 2, 4}, {2, 5, 2, 4}}, func(x ...*Node) *Node {
		return Attention(x[0], x[1], x[2], AttentionOptions{})
	}},
	{"causal attention of a tensor to itself", shapes{{1, 4, 2, 3}}, func(x ...*Node) *Node {
		y := Attention(x[0], x[0], x[0], AttentionOptions{Causal: true})
		return y.Mul(y).Add(x[0])
	}},
	{"attention with shared keys, a mask and dropout", shapes{{2, 3, 4, 2}, {2, 3, 2, 2}, {2, 3, 2, 2}}, func(x ...*Node) *Node {
		step, mask := x[0].Const(3).Cast(tensor.Int32), x[0].Graph().Iota(6).Reshape(2, 3) // The first query sees no key.
		return Attention(x[0], x[1], x[2], AttentionOptions{Causal: true, Mask: mask, Dropout: 0.3, Key: 5, Step: step, Place: step})
	}},
	{"conv", shapes{{2, 5, 6, 4}, {3, 3, 2, 6}}, func(x ...*Node) *Node { return x[0].Conv(x[1], window(3, 2, 2, 1), 2, []int{3, 4}) }},
	{"transposed conv", shapes{{1, 3, 3, 2}, {3, 3, 4, 2}}, func(x ...*Node) *Node {
		return x[0].ConvTranspose(x[1], window(3, 2, 1, 0), 1, []int{7, 5})
	}},
	{"conv, relu and max pool", shapes{{1, 4, 4, 1}, {2, 2, 1, 2}, {2}}, func(x ...*Node) *Node {
		y := x[0].Conv(x[1], window(2, 1, 1, 0), 1, []int{3, 3}).Add(x[2]).Apply(program.ReLU)
		return y.Pool(program.Pool{Window: window(2, 1, 1, 0)}, []int{2, 2})
	}},
	{"average pool", shapes{{2, 5, 4, 2}}, func(x ...*Node) *Node {
		return x[0].Pool(program.Pool{Window: window(3, 2, 1, 1), Average: true}, []int{3, 4})
	}},
	{"resize", shapes{{1, 3, 2, 2}}, func(x ...*Node) *Node { return x[0].Resize([]int{6, 6}) }},
}

// trial is a function's graph, with a cost that weighs each of its results differently.
type trial struct {
	graph   *Graph
	regions [program.Regions][]byte
	inputs  []tensor.Tensor
	outputs []*Node // the cost, and then the gradients that exist
	wrt     []int   // the input of each of those gradients
}

func newTrial(t *testing.T, c function) *trial {
	t.Helper()
	tr, used := &trial{graph: New()}, 0
	tr.regions[program.State] = tensor.Alloc(1 << 16)
	declare := func(shape tensor.Shape) program.Value {
		v := program.Value{Buffer: &program.Buffer{Region: program.State, DType: tensor.Float32, Len: shape.Size(), Offset: used}, Shape: shape}
		for i, values := 0, v.In(&tr.regions).Float32s(); i < len(values); i++ {
			values[i] = 2*random.Seed(3).With(used).Float32(i) - 1
		}
		used += tensor.Align(v.Bytes())
		return v
	}
	var variables []*Node
	for _, shape := range c.shapes {
		v := declare(shape)
		tr.inputs, variables = append(tr.inputs, v.In(&tr.regions)), append(variables, tr.graph.Variable(v))
	}
	y := c.f(variables...)
	cost := y.Mul(tr.graph.Leaf(declare(y.Shape))).Total()
	gradients, err := tr.graph.Gradients(cost, tr.graph.Scalar(1), variables)
	if err != nil {
		t.Fatal(err)
	}
	tr.outputs = []*Node{cost}
	for i, gradient := range gradients {
		if gradient != nil {
			tr.outputs, tr.wrt = append(tr.outputs, gradient), append(tr.wrt, i)
		}
	}
	if len(tr.wrt) == 0 {
		t.Fatal("no variable has a gradient")
	}
	return tr
}

func (tr *trial) compile(o passes.Options) *program.Program {
	p := tr.graph.Lower("test", tr.outputs...)
	passes.Optimize(p, o)
	tr.regions[program.Arena] = tensor.Alloc(p.ArenaBytes)
	return p
}

func (tr *trial) results(p *program.Program) (results [][]float32) {
	for _, output := range p.Outputs {
		results = append(results, output.In(&tr.regions).Clone().Float32s())
	}
	return results
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	const h = 1.0 / 512
	for _, c := range functions {
		t.Run(c.name, func(t *testing.T) {
			tr := newTrial(t, c)
			p := tr.compile(passes.Options{Plain: true})
			run := func() [][]float32 {
				reference.RunProgram(p, &tr.regions)
				return tr.results(p)
			}
			for n, gradient := range run()[1:] {
				x := tr.inputs[tr.wrt[n]].Float32s()
				for i, at := range x {
					x[i] = at + h
					above := run()[0][0]
					x[i] = at - h
					below := run()[0][0]
					x[i] = at
					if want := float64(above-below) / (2 * h); !(math.Abs(float64(gradient[i])-want) <= 2e-3*max(1, math.Abs(want))) {
						t.Errorf("variable %d, element %d: gradient %v, finite difference %v", tr.wrt[n], i, gradient[i], want)
					}
				}
			}
		})
	}
}

func TestOptimizedProgramsMatchGorgoniasMachine(t *testing.T) {
	for _, c := range functions {
		t.Run(c.name, func(t *testing.T) {
			tr := newTrial(t, c)
			want, err := tr.graph.Interpret(&tr.regions, tr.outputs...)
			if err != nil {
				t.Fatal(err)
			}
			p := tr.compile(passes.Options{Target: executor.Target()})
			executable, err := executor.Load(p, team.New(1), isa.Best())
			if err != nil {
				t.Fatal(err)
			}
			if err := executable.Run(t.Context(), &tr.regions, tensor.Alloc(executable.ScratchBytes())); err != nil {
				t.Fatal(err)
			}
			for n, got := range tr.results(p) {
				for i, w := range want[n].Float32s() {
					if !(math.Abs(float64(got[i]-w)) <= 2e-5*max(1, math.Abs(float64(w)))) {
						t.Fatalf("output %d, element %d: got %v, want %v, from\n%v", n, i, got[i], w, p)
					}
				}
			}
		})
	}
}
