package program_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
)

type node = *autodiff.Node

// net is a graph with its leaves.
type net struct {
	*autodiff.Graph
	random    *rand.Rand
	state     []byte
	values    []program.Value
	variables []node
}

func newNet(seed uint64) *net {
	n := &net{Graph: autodiff.New(), random: rand.New(rand.NewPCG(seed, 0))}
	n.Origin.Model = true
	return n
}

func (n *net) variable(shape ...int) node {
	v := program.Value{Buffer: &program.Buffer{Region: program.State, DType: tensor.Float32, Len: tensor.Shape(shape).Size(), Offset: len(n.state)}, Shape: shape}
	values := make([]float32, tensor.Align(v.Bytes())/4)
	for i := range values {
		values[i] = n.random.Float32() - 0.5
	}
	n.state, n.values, n.variables = append(n.state, tensor.Bytes(values)...), append(n.values, v), append(n.variables, n.Variable(v))
	return n.variables[len(n.variables)-1]
}

// train lowers a step of gradient descent on the sum of y, whose effects overwrite what the graph reads.
func (n *net) train(t *testing.T, y node) func(program.Options) *program.Program {
	n.Origin.Model = false
	gradients, err := n.Gradients(y.Total(), n.Scalar(1), n.variables)
	if err != nil {
		t.Fatal(err)
	}
	for i, gradient := range gradients {
		if gradient != nil {
			n.Store(n.values[i], n.variables[i].Sub(gradient))
		}
	}
	return func(o program.Options) *program.Program {
		p := n.Lower("test", y)
		program.Optimize(p, o)
		return p
	}
}

// run gives the State and the output after a program.
func (n *net) run(p *program.Program) []float32 {
	regions := [program.Regions][]byte{program.State: slices.Clone(n.state), program.Arena: tensor.Alloc(p.ArenaBytes)}
	reference.RunProgram(p, &regions)
	return append(tensor.View[float32](regions[program.State]), p.Outputs[0].In(&regions).Float32s()...)
}

// tangle makes a random graph over values of shape [4, 4].
func (n *net) tangle() node {
	values := []node{n.variable(4, 4)}
	pick := func() node { return values[max(len(values)-1-int(n.random.ExpFloat64()*2), 0)] }
	moves := []func(x node) node{
		func(x node) node { return x.To(program.Tanh) },
		func(x node) node { return x.To(program.ReLU) },
		func(x node) node { return x.Add(pick()) },
		func(x node) node { return x.Mul(pick()).Plus(0.5) },
		func(x node) node { return x.Add(n.variable(4)) },
		func(x node) node { return x.Mul(n.variable(4, 1)) },
		func(x node) node { return x.MatMul(n.variable(4, 4)) },
		func(x node) node { return x.MatMul(pick().Transpose()).Times(0.25) },
		func(x node) node { return x.Sub(x.Mean(n.random.IntN(2))) },
		func(x node) node { return x.Reshape(2, 8).Add(n.variable(8)).Reshape(4, 4) },
		func(x node) node { return autodiff.Concat(x, pick()).Slice([]int{0, 2}, x.Shape) },
		node.Softmax,
	}
	for range 24 {
		values = append(values, moves[n.random.IntN(len(moves))](pick()))
	}
	return values[len(values)-1].Add(pick())
}

func TestPassesChangeNoResult(t *testing.T) {
	for seed := range uint64(300) {
		n := newNet(seed)
		compile := n.train(t, n.tangle())
		want, optimized := n.run(compile(program.Options{Plain: true})), compile(program.Options{})
		got := n.run(optimized)
		if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) <= 1e-4*max(1, math.Abs(float64(b))) }) {
			t.Fatalf("seed %d: the results differ, from\n%v", seed, optimized)
		}
		if again := compile(program.Options{Recompute: true}); !slices.Equal(n.run(again), got) {
			t.Fatalf("seed %d: recomputing changes bits, in\n%v", seed, again)
		}
	}
}

func TestADenseLayerIsOneProductEachWay(t *testing.T) {
	n := newNet(0)
	hidden := n.variable(8, 3).MatMul(n.variable(3, 5)).Add(n.variable(5)).To(program.ReLU)
	listing := n.train(t, hidden.MatMul(n.variable(2, 5).Transpose()))(program.Options{}).String()
	for _, want := range []string{"= matmul+bias+relu(", "= matmul+gate("} {
		if !strings.Contains(listing, want) {
			t.Errorf("there is no %q in\n%s", want, listing)
		}
	}
}

func TestOnlyWhatACropKeepsWaitsForIt(t *testing.T) {
	n := newNet(0)
	skip := n.variable(64, 16).MatMul(n.variable(16, 64))
	below := skip.Sum(0).Reshape(64, 1).MatMul(n.variable(1, 64)).Slice([]int{0, 0}, tensor.Shape{8, 8})
	p := n.Lower("test", autodiff.Concat(below, skip.Slice([]int{28, 28}, tensor.Shape{8, 8})))
	program.Optimize(p, program.Options{})
	if both := 2 * skip.Bytes(); p.ArenaBytes >= both {
		t.Errorf("the arena holds both large tensors, in\n%v", p)
	}
}

// hourglass is a U-Net, whose lifetimes nest and differ in size.
func (n *net) hourglass(x node, levels int) node {
	conv := func(x node, filters int) node {
		window := program.Window{Size: [2]int{3, 3}, Stride: [2]int{1, 1}, Dilation: [2]int{1, 1}, Pad: [2]int{1, 1}}
		return x.Conv(n.variable(3, 3, x.Shape[3], filters), window, 1, [2]int(x.Shape[1:3])).To(program.ReLU)
	}
	filters, size := 64>>levels, [2]int(x.Shape[1:3])
	if x = conv(conv(x, filters), filters); levels == 0 {
		return x
	}
	pool := program.Pool{Window: program.Window{Size: [2]int{2, 2}, Stride: [2]int{2, 2}, Dilation: [2]int{1, 1}}}
	below := n.hourglass(x.Pool(pool, [2]int{size[0] / 2, size[1] / 2}), levels-1)
	return conv(conv(autodiff.Concat(conv(below, filters).Resize(size), x), filters), filters)
}

func TestTheArenaIsNearlyAsSmallAsWhatIsLive(t *testing.T) {
	for levels := range 4 {
		n := newNet(0)
		compile := n.train(t, n.hourglass(n.variable(2, 64, 64, 3), levels))
		for _, o := range []program.Options{{}, {Recompute: true}, {Narrow: tensor.Float16}} {
			if p := compile(o); p.ArenaBytes < p.LiveBytes() || p.ArenaBytes > p.LiveBytes()*11/10 {
				t.Errorf("with %d levels and %+v, the arena has %d bytes, for %d live", levels, o, p.ArenaBytes, p.LiveBytes())
			}
		}
	}
}
