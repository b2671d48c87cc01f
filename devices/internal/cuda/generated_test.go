package cuda_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// opMaker draws instances of the ops whose kernels are generated. Their lengths lie on both sides of a vector's width,
// and their values are small whole numbers, so that ties are likely and sums exact.
type opMaker struct {
	*rand.Rand
	data *optest.Data
}

func newOpMaker(seed int) opMaker {
	return opMaker{rand.New(rand.NewPCG(2, uint64(seed))), &optest.Data{Key: random.Seed(int64(seed))}}
}

func oneOf[T any](m opMaker, choices ...T) T { return choices[m.IntN(len(choices))] }

func (m opMaker) float() tensor.DType {
	return oneOf(m, tensor.Float32, tensor.Float16, tensor.BFloat16)
}

func (m opMaker) anyType() tensor.DType {
	return tensor.Bool + tensor.DType(m.IntN(int(tensor.BFloat16)))
}

func (m opMaker) values(dtype tensor.DType, shape ...int) tensor.Tensor {
	return m.data.Whole(-9, 10, shape...).As(dtype)
}

// shape has at most 30,000 elements.
func (m opMaker) shape(rank int) tensor.Shape {
	for {
		shape := make(tensor.Shape, rank)
		for axis := range shape {
			shape[axis] = oneOf(m, 1, 2, 3, 4, 6, 8, 16, 24, 33, 64, 72, 300, 1024, 5000)
		}
		if shape.Size() <= 30_000 {
			return shape
		}
	}
}

func (m opMaker) broadcast(shape tensor.Shape) tensor.Shape {
	shape = slices.Clone(shape[m.IntN(len(shape)):])
	for axis, length := range shape {
		shape[axis] = oneOf(m, 1, length, length)
	}
	return shape
}

// stored gives a trial's first result another type, and allows for its rounding if the trial is not exact.
func stored(dtype tensor.DType, limit float64, t optest.Trial) optest.Trial {
	t.Out[0], t.Limit = optest.Blank(dtype, t.Out[0].Shape...)[0], limit
	if limit > 0 && program.IsHalf(dtype) {
		t.Limit = 0x1p-7
	}
	return t
}

func (m opMaker) mapFormula() optest.Trial {
	shape := m.shape(1 + m.IntN(4))
	formula := optest.Call(program.Sub, optest.Call(program.Mul, optest.Input(0), optest.Input(1)), optest.Input(2))
	return stored(m.anyType(), 0, optest.Of(program.Map{Formula: formula}, shape,
		m.values(m.anyType(), shape...), m.values(m.anyType(), m.broadcast(shape)...), m.values(m.float(), m.broadcast(shape)...)))
}

func (m opMaker) reduce() optest.Trial {
	op := program.Reduce{Shape: m.shape(3), From: m.IntN(3)}
	op.To = op.From + 1 + m.IntN(3-op.From)
	for n := range 1 + m.IntN(4) {
		formula := oneOf(m, optest.Input(0), optest.Input(1), program.Apply(program.Mul), program.Constant(2))
		op.Parts = append(op.Parts, program.Part{Fold: program.Fold(m.IntN(int(program.Keep) + min(n, 1))), Formula: formula})
	}
	return optest.Of(op, nil, m.values(oneOf(m, m.float(), tensor.Uint8), op.Shape...), m.values(m.float(), m.broadcast(op.Shape)...))
}

func (m opMaker) moments() optest.Trial {
	from := m.IntN(3)
	op := program.Moments{From: from, To: from + 1 + m.IntN(3-from)}
	return stored(tensor.Float32, 4e-6, optest.Of(op, nil, m.data.Whole(0, 30, m.shape(3)...).As(m.float())))
}

func (m opMaker) logSoftmax() optest.Trial {
	return stored(tensor.Float32, 2e-6, optest.Of(program.LogSoftmax{}, nil, m.values(tensor.Float32, m.shape(2)...)))
}

func (m opMaker) pool() optest.Trial {
	axes := 1 + m.IntN(3)
	size, stride, pad := make([]int, axes), make([]int, axes), make([]int, axes)
	x, y := tensor.Shape{oneOf(m, 1, 2)}, tensor.Shape{0}
	for a := range axes {
		size[a], stride[a] = 1+m.IntN(8-axes*5/3), oneOf(m, 1, 2, 2, 3)
		pad[a] = m.IntN(size[a])
		x = append(x, size[a]+m.IntN(18/axes/axes+1))
		y = append(y, (x[1+a]+pad[a]+m.IntN(size[a])-size[a])/stride[a]+1)
	}
	channels := oneOf(m, 1, 3, 4, 8, 16, 96/axes/axes)
	x, y = append(x, channels), append(y, channels).With(0, x[0])
	w, gated := program.NewWindow(size, stride, slices.Repeat([]int{1}, axes), pad), oneOf(m, false, true)
	spoiled, dy := m.data.Spoiled(9, x...).As(m.float()), m.values(m.float(), y...)
	switch m.IntN(6) {
	case 0:
		return stored(m.float(), 0, optest.Of(program.Pool{Window: w}, y, spoiled))
	case 1:
		return stored(m.float(), 1e-6, optest.Of(program.Pool{Window: w, Average: true}, y, m.values(m.float(), x...)))
	case 2:
		return stored(m.float(), 0, optest.Of(program.MaxPoolArgmax{Window: w, ReLUGrad: gated}, y, spoiled))
	case 3:
		return stored(m.float(), 0, optest.Of(program.MaxPoolGrad{Window: w, ReLUGrad: gated}, x, spoiled, dy))
	case 4:
		positions := m.data.Whole(0, float32(w.Taps()+1), y...).As(tensor.Uint8)
		return stored(m.float(), 0, optest.Of(program.MaxUnpool{Window: w}, x, positions, dy))
	}
	return stored(m.float(), 4e-6, optest.Of(program.AvgPoolGrad{Window: w}, x, dy))
}

func (m opMaker) resize() optest.Trial {
	channels := oneOf(m, 1, 3, 8, 12)
	image := func() tensor.Shape { return tensor.Shape{2, 1 + m.IntN(20), 1 + m.IntN(20), channels} }
	op := oneOf[program.Op](m, program.Resize{}, program.ResizeGrad{})
	return stored(m.float(), 4e-6, optest.Of(op, image(), m.values(m.float(), image()...)))
}

func (m opMaker) move() optest.Trial {
	shape := m.shape(1 + m.IntN(4))
	x, axis := m.values(m.float(), shape...), m.IntN(len(shape))
	switch m.IntN(4) {
	case 0:
		return stored(m.float(), 0, optest.Of(program.Permute{Axes: m.Perm(len(shape))}, nil, x))
	case 1:
		other := m.values(x.DType, shape.With(axis, oneOf(m, 1, 3, 8))...)
		return stored(m.float(), 0, optest.Of(program.Concat{Axis: axis}, nil, x, other, x))
	case 2:
		return optest.Of(program.Iota{Axis: axis}, shape)
	}
	start := make([]int, len(shape))
	for range 2 {
		axis = m.IntN(len(shape))
		start[axis], shape = oneOf(m, 0, 0, -8, -1, 2, 8), shape.With(axis, max(shape[axis]+oneOf(m, -8, -1, 0, 5), 1))
	}
	return stored(m.float(), 0, optest.Of(program.Slice{Start: start}, shape, x))
}

func (m opMaker) lookup() optest.Trial {
	table, tokens := m.shape(2), oneOf(m, 1, 32, 75, 301)
	indices := m.data.Whole(-1, float32(table[0]+1), tokens).As(tensor.Int32)
	if m.IntN(2) == 0 {
		return optest.Of(program.Gather{}, nil, m.values(tensor.Float32, table...), indices)
	}
	return optest.Of(program.Scatter{}, table, m.values(tensor.Float32, tokens, table[1]), indices)
}

// onOldAndNewCards runs a test with the instructions of compute capability 7.0, and with those of 9.0.
func onOldAndNewCards(t *testing.T, test func(t *testing.T, d device.Device, card int)) {
	for card, capability := range []string{"capability=70", "capability=90"} {
		t.Run(capability, func(t *testing.T) { test(t, ownKernels(t, capability).open(0), card) })
	}
}

func TestGeneratedKernelsOnRandomShapes(t *testing.T) {
	onOldAndNewCards(t, func(t *testing.T, d device.Device, card int) {
		for _, draw := range []func(opMaker) optest.Trial{
			opMaker.mapFormula, opMaker.reduce, opMaker.reduce, opMaker.moments, opMaker.logSoftmax,
			opMaker.pool, opMaker.pool, opMaker.resize, opMaker.move, opMaker.move, opMaker.lookup,
		} {
			for range seedsForEachOp {
				card += 2
				try(t, d, draw(newOpMaker(card)), 0)
			}
		}
	})
}

const seedsForEachOp = 30

// Only large tensors have blocks that check no bounds, and chunks whose states many blocks join.
func TestGeneratedKernelsOnLargeTensors(t *testing.T) {
	onOldAndNewCards(t, func(t *testing.T, d device.Device, card int) {
		m := newOpMaker(card)
		pixels, wide := m.values(tensor.Uint8, 90_001, 3), m.values(tensor.BFloat16, 130, 2056)
		narrow, sum := m.values(tensor.BFloat16, 90_008, 3), []program.Part{{Fold: program.Sum, Formula: program.Identity()}}
		for _, trial := range []optest.Trial{
			stored(tensor.BFloat16, 0, optest.Of(program.Map{Formula: program.Apply(program.Mul)}, nil, pixels, m.values(tensor.Float32, 3))),
			stored(tensor.BFloat16, 0, optest.Of(program.Map{Formula: program.Apply(program.Add)}, nil, wide, m.values(tensor.Float32, 2056))),
			stored(tensor.BFloat16, 0, optest.Of(program.Slice{Start: []int{0, 0}}, tensor.Shape{9_001, 8}, m.values(tensor.BFloat16, 9_001, 3))),
			stored(tensor.Float32, 4e-6, optest.Of(program.Moments{To: 1}, nil, m.data.Whole(0, 30, 600, 1032))),
			optest.Of(program.Reduce{Shape: narrow.Shape, To: 1, Parts: sum}, nil, narrow),
			optest.Of(program.Reduce{Shape: tensor.Shape{40_001, 2}, From: 1, To: 2, Parts: sum}, nil, m.values(tensor.Int32, 40_001, 1)),
			optest.Of(program.Concat{Axis: 1}, nil, wide, m.values(tensor.BFloat16, 130, 8)),
		} {
			try(t, d, trial, 0)
		}
	})
}

// anyFloats gives floats of every size, sign and kind.
func (m opMaker) anyFloats(count int) tensor.Tensor {
	x := tensor.New(tensor.Float32, count)
	for i := range count {
		x.Float32s()[i] = math.Float32frombits(m.Uint32())
	}
	return x
}

func TestFunctionsOverTheirWholeRange(t *testing.T) {
	const count = 10_000
	d, m := ownKernels(t, "").open(0), newOpMaker(0)
	for _, code := range []program.Opcode{
		program.Sqrt, program.Exp, program.Log, program.Cos, program.Tanh, program.Sigmoid, program.Softplus, program.Erf, program.Div, program.Pow,
	} {
		for name, draw := range map[string]func() tensor.Tensor{
			"any":      func() tensor.Tensor { return m.anyFloats(count) },
			"ordinary": func() tensor.Tensor { return m.data.Uniform(-20, 20, count) },
		} {
			t.Run(fmt.Sprint(code, " ", name), func(t *testing.T) {
				trial := optest.Of(program.Map{Formula: program.Apply(code)}, nil, []tensor.Tensor{draw(), draw()}[:code.Arity()]...)
				if trial.Tolerance = (optest.Tolerance{Limit: 1e-6, Floor: 1e-37}); code == program.Cos {
					trial.Floor = 1
				}
				try(t, d, trial, 0)
			})
		}
	}
}

func TestQuotientsAndRootsAreRoundedCorrectly(t *testing.T) {
	const count = 20_000
	d, m := ownKernels(t, "").open(0), newOpMaker(0)
	for _, draw := range []func() tensor.Tensor{
		func() tensor.Tensor { return m.data.Whole(0, 100, count) },
		func() tensor.Tensor { return m.data.Uniform(-1e4, 1e4, count) },
	} {
		try(t, d, optest.Of(program.Map{Formula: program.Apply(program.Div)}, nil, draw(), draw()), 0)
		try(t, d, optest.Of(program.Map{Formula: program.Apply(program.Sqrt)}, nil, draw()), 0)
	}
}

// Apart from zeroing the table, the cost may not grow with the vocabulary.
func TestScatterDoesNotSearchForEachEntry(t *testing.T) {
	const tokens, width = 2048, 4
	r, m := ownKernels(t, ""), newOpMaker(0)
	d := r.open(0)
	instructions := func(entries int) (sum int) {
		r.Configure("")
		indices := m.data.Whole(0, float32(entries), tokens).As(tensor.Int32)
		exe := try(t, d, optest.Of(program.Scatter{}, tensor.Shape{entries, width}, m.values(tensor.Float32, tokens, width), indices), 0)
		for name := range maps.Keys(exe.Sources()) {
			sum += r.Count("instructions." + name)
		}
		return sum
	}
	if small, large := instructions(4096), instructions(65536); small == 0 || large > small+10*65536*width {
		t.Errorf("4096 entries take %d instructions, and 65536 take %d", small, large)
	}
}

// The budget tests run on zeros, and so cannot hold an embedding's gradient to their 11 instructions for each byte.
func TestScatterKeepsTheBudgetOfInstructions(t *testing.T) {
	const tokens, entries, mostPerByte = 2048, 4096, 11
	r, m := ownKernels(t, ""), newOpMaker(0)
	d := r.open(0)
	for _, width := range []int{64, 128, 256, 768} {
		r.Configure("")
		indices := m.data.Whole(0, entries, tokens).As(tensor.Int32)
		exe := try(t, d, optest.Of(program.Scatter{}, tensor.Shape{entries, width}, m.values(tensor.Float32, tokens, width), indices), 0)
		var instructions int
		for name := range exe.Sources() {
			if strings.HasPrefix(name, "scatter") {
				instructions += r.Count("instructions." + name)
			}
		}
		perByte := float64(instructions) / float64(3*4*tokens*width)
		if t.Logf("rows of %d: %.1f instructions a byte", width, perByte); instructions == 0 || perByte > mostPerByte {
			t.Errorf("the budget is %d", mostPerByte)
		}
	}
}
