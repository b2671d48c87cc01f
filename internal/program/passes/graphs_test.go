package passes_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
)

type node = *autodiff.Node

// net is a graph with its leaves, and the State that they start from.
type net struct {
	*autodiff.Graph
	random  *rand.Rand
	state   []byte
	stageOf map[*program.Buffer]int
	weights []weight
	// accumulates has gradients added to sums of their own, as in a step of several batches, and not applied.
	accumulates bool
}

type weight struct {
	node  node
	value program.Value
}

func newNet(seed uint64) *net {
	n := &net{Graph: autodiff.New(), random: rand.New(rand.NewPCG(seed, 0)), stageOf: map[*program.Buffer]int{}}
	n.Origin.Model = true
	return n
}

func (n *net) declare(dtype tensor.DType, shape ...int) program.Value {
	v := program.Temporary(tensor.Type{DType: dtype, Shape: shape})
	v.Region, v.Offset, n.stageOf[v.Buffer] = program.State, len(n.state), n.Origin.Stage
	values := make([]float32, tensor.Align(v.Bytes())/4)
	for i := range values {
		values[i] = n.random.Float32() - 0.5
	}
	n.state = append(n.state, tensor.Bytes(values)...)
	return v
}

func (n *net) variable(shape ...int) node {
	v := n.declare(tensor.Float32, shape...)
	n.weights = append(n.weights, weight{n.Variable(v), v})
	return n.weights[len(n.weights)-1].node
}

// shared gives a variable of a shape, which is often one that an earlier layer has too.
func (n *net) shared(shape ...int) node {
	for _, w := range n.weights[1:] {
		if w.value.Shape.Equal(shape) && n.random.IntN(4) == 0 {
			return w.node
		}
	}
	return n.variable(shape...)
}

// train lowers a step of gradient descent on the sum of y², whose effects overwrite what the graph reads. The function
// that it gives optimizes the step, and verifies it after each pass.
func (n *net) train(t *testing.T, y node) func(passes.Options) *program.Program {
	n.Origin.Model = false
	variables := make([]node, len(n.weights))
	for i, w := range n.weights {
		variables[i] = w.node
	}
	gradients, err := n.Gradients(y.Square().Total(), n.Scalar(1), variables)
	if err != nil {
		t.Fatal(err)
	}
	for i, w := range n.weights {
		n.Origin = program.Origin{Stage: n.stageOf[w.value.Buffer], Backward: true}
		switch {
		case gradients[i] == nil:
		case n.accumulates:
			sum := n.declare(tensor.Float32, w.value.Shape...)
			sum.Discardable = true
			n.Store(sum, n.Leaf(sum).Add(gradients[i]))
		default:
			n.Store(w.value, w.node.Sub(gradients[i]))
		}
	}
	return func(o passes.Options) *program.Program {
		o.After = func(pass string, p *program.Program) {
			if err := p.Verify(); err != nil {
				t.Fatalf("after %q: %v, in\n%v", pass, err, p)
			}
		}
		p := n.Lower("test", y)
		passes.Optimize(p, o)
		return p
	}
}

// run gives the State and the output after a program.
func (n *net) run(p *program.Program) []float32 {
	regions := [program.Regions][]byte{program.State: slices.Clone(n.state), program.Arena: tensor.Alloc(p.ArenaBytes)}
	reference.RunProgram(p, &regions)
	return append(tensor.View[float32](regions[program.State]), p.Outputs[0].In(&regions).Float32s()...)
}

// runInStages is run for a program that is split.
func (n *net) runInStages(t *testing.T, p *program.Program, stages int) []float32 {
	pieces := passes.Split(p, stages, 0, func(b *program.Buffer) int { return n.stageOf[b] })
	states := make([][]byte, stages)
	for stage := range states {
		states[stage] = slices.Clone(n.state)
	}
	outputs, err := reference.RunPieces(pieces, states, nil)
	if err != nil {
		t.Fatal(err)
	}
	state := slices.Clone(n.state)
	for b, stage := range n.stageOf {
		copy(state[b.Offset:], states[stage][b.Offset:][:b.Bytes()])
	}
	return append(tensor.View[float32](state), outputs[0].Float32s()...)
}

func square(size, stride, pad int) program.Window {
	return program.NewWindow([]int{size, size}, []int{stride, stride}, []int{1, 1}, []int{pad, pad})
}

// conv is a 3×3 convolution that keeps the size.
func (n *net) conv(x node, filters int) node {
	return x.Conv(n.shared(3, 3, x.Shape.Last(), filters), square(3, 1, 1), 1, x.Shape[1:3])
}

func (n *net) batchNorm(x node) node {
	y, _, _ := x.Standardize(n.variable(x.Shape.Last()), 0.1, 0, 1, 2)
	return y.Add(n.variable(x.Shape.Last()))
}

// tangle makes a random graph over images of shape [2, 4, 4, 3], whose layers are spread over some stages.
func (n *net) tangle(stages int) node {
	values := []node{n.variable(2, 4, 4, 3)}
	pick := func() node { return values[max(len(values)-1-int(n.random.ExpFloat64()*2), 0)] }
	whole, halved := []int{4, 4}, []int{2, 2}
	layers := []func(x node) node{
		func(x node) node { return x.Apply(program.Tanh) },
		func(x node) node { return x.Apply(program.ReLU) },
		func(x node) node { return x.Add(pick()) },
		func(x node) node { return x.Mul(pick()).Plus(0.5) },
		func(x node) node { return x.Add(n.shared(3)) },
		func(x node) node { return x.Mul(n.variable(4, 1)).Add(n.Iota(3).Times(0.1)) },
		func(x node) node { return x.MatMul(n.shared(3, 3)) },
		func(x node) node { return x.MatMul(n.shared(3, 3).Transpose()).Add(n.shared(3)).Apply(program.ReLU) },
		func(x node) node { return x.MatMul(pick().Transpose()).MatMul(x).Times(0.25) },
		func(x node) node { return x.Sub(x.Mean(n.random.IntN(4))) },
		func(x node) node { return x.Reshape(12, 8).Add(n.variable(8)).Reshape(x.Shape...) },
		func(x node) node { return autodiff.Concat(-1, x, pick()).Slice([]int{0, 0, 0, 2}, x.Shape) },
		func(x node) node { return autodiff.Concat(1, x, pick()).Slice([]int{0, 3, -1, 0}, x.Shape) },
		func(x node) node { return x.Permute(0, 2, 1, 3) },
		node.Softmax,
		func(x node) node {
			return autodiff.Attention(x, pick(), pick(), autodiff.AttentionOptions{Causal: true})
		},
		func(x node) node {
			shared, step := pick().Slice([]int{0, 1, 0, 0}, tensor.Shape{2, 3, 2, 3}), n.Scalar(1).Cast(tensor.Int32)
			mask := shared.Sum(2, 3).Reshape(2, 3).Apply(program.ReLU)
			return autodiff.Attention(x, shared, shared, autodiff.AttentionOptions{Mask: mask, Dropout: 0.25, Step: step, Place: step})
		},
		func(x node) node { return x.Sub(x.Extreme(program.Largest, n.random.IntN(4))) },
		func(x node) node { return n.conv(x, 3).Add(n.shared(3)).Apply(program.ReLU) },
		func(x node) node { return n.batchNorm(n.conv(x, 3)).Apply(program.ReLU) },
		func(x node) node { return n.batchNorm(x).Add(n.batchNorm(pick())).Apply(program.ReLU) },
		func(x node) node {
			y, _, _ := x.Standardize(x.Const(1), 0.1, 1, 3)
			return y
		},
		func(x node) node {
			return x.Pool(program.Pool{Window: square(3, 1, 1), Average: n.random.IntN(2) == 0}, whole)
		},
		func(x node) node {
			return x.Apply(program.ReLU).Pool(program.Pool{Window: square(2, 2, 0)}, halved).Resize(whole)
		},
		func(x node) node {
			small := x.Conv(n.shared(2, 2, 3, 5), square(2, 2, 0), 1, halved)
			return small.ConvTranspose(n.shared(2, 2, 3, 5), square(2, 2, 0), 1, whole)
		},
	}
	const count = 12
	for i := range count {
		n.Origin.Stage = i * stages / count
		values = append(values, layers[n.random.IntN(len(layers))](pick()))
	}
	return values[len(values)-1].Add(pick())
}

// hourglass is a U-Net, whose lifetimes nest and differ in size.
func (n *net) hourglass(x node, levels int) node {
	filters, size := 64>>levels, x.Shape[1:3]
	conv := func(x node) node {
		return x.Conv(n.variable(3, 3, x.Shape.Last(), filters), square(3, 1, 1), 1, x.Shape[1:3]).Apply(program.ReLU)
	}
	if x = conv(conv(x)); levels == 0 {
		return x
	}
	below := n.hourglass(x.Pool(program.Pool{Window: square(2, 2, 0)}, []int{size[0] / 2, size[1] / 2}), levels-1)
	return conv(conv(autodiff.Concat(-1, conv(below).Resize(size), x)))
}
