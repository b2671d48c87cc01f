package cuda_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/kernel/trial"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// dice draws trials whose shapes reach the kernels' tiles, splits, phases and chunks.
type dice struct{ *rand.Rand }

func (d dice) pick(choices ...int) int { return choices[d.IntN(len(choices))] }
func (d dice) coin() bool              { return d.IntN(2) == 0 }

func (d dice) trial(op program.Op, out tensor.Shape, in ...tensor.Shape) trial.Trial {
	t := trial.Trial{Op: op, Out: []tensor.Tensor{tensor.New(tensor.Float32, out...)}, Tolerance: trial.Tolerance{Limit: 2e-5}}
	for _, shape := range in {
		x := tensor.New(tensor.Float32, shape...)
		for i := range x.Float32s() {
			x.Float32s()[i] = float32(d.IntN(33)-16) / 8 // sums of these are exact
		}
		t.In = append(t.In, x)
	}
	return t
}

// product adds an epilogue's operands.
func (d dice) product(op func(program.Epilogue) program.Op, out tensor.Shape, in ...tensor.Shape) trial.Trial {
	e := program.Epilogue{Bias: d.coin(), ReLU: d.coin(), Gate: d.coin()}
	if e.Bias {
		in = append(in, tensor.Shape{out.Last()})
	}
	if e.Gate {
		in = append(in, out)
	}
	return d.trial(op(e), out, in...)
}

func (d dice) matMul() trial.Trial {
	m, n, k := d.pick(1, 5, 129), d.pick(1, 3, 36, 65, 132), d.pick(1, 7, 16, 530)
	op := program.MatMul{TransposeA: d.coin(), TransposeB: d.coin()}
	factor := func(rows, columns int, transposed bool) tensor.Shape {
		if transposed {
			rows, columns = columns, rows
		}
		return tensor.Shape{2, rows, columns}[d.IntN(2):]
	}
	return d.product(func(e program.Epilogue) program.Op { op.Epilogue = e; return op },
		tensor.Shape{2, m, n}, factor(m, k, op.TransposeA), factor(k, n, op.TransposeB))
}

// window gives images of x and y that fit it, with padding at the end that may differ from that at the start.
func (d dice) window(mostDilation int) (w program.Window, x, y tensor.Shape) {
	x = tensor.Shape{d.pick(1, 2), 0, 0, 0}
	y = x.With(3, 0)
	for a := range 2 {
		w.Size[a], w.Stride[a], w.Dilation[a] = d.pick(1, 2, 3, 4), d.pick(1, 1, 2, 3, 4), 1+d.IntN(mostDilation)
		reach := (w.Size[a]-1)*w.Dilation[a] + 1
		w.Pad[a], x[1+a] = d.IntN(reach), reach+d.pick(0, 1, 4, 18)
		y[1+a] = (x[1+a]+w.Pad[a]+d.IntN(reach)-reach)/w.Stride[a] + 1
	}
	return w, x, y
}

func (d dice) conv() trial.Trial {
	w, x, y := d.window(3)
	groups, widths := d.pick(1, 1, 2), [][2]int{{1, 1}, {3, 4}, {2, 68}, {66, 3}, {5, 33}, {36, 1}}[d.IntN(6)]
	x[3], y[3] = groups*widths[0], groups*widths[1]
	kernel := tensor.Shape{w.Size[0], w.Size[1], widths[0], y[3]}
	switch d.IntN(3) {
	case 0:
		return d.product(func(e program.Epilogue) program.Op { return program.Conv{Window: w, Groups: groups, Epilogue: e} }, y, x, kernel)
	case 1:
		return d.product(func(e program.Epilogue) program.Op {
			return program.ConvInputGrad{Window: w, Groups: groups, Epilogue: e}
		}, x, y, kernel)
	}
	return d.trial(program.ConvKernelGrad{Window: w, Groups: groups}, kernel, x, y)
}

func (d dice) pool() trial.Trial {
	w, x, y := d.window(1)
	x[3], y[3] = 3, 3
	resized := tensor.Shape{x[0], 1 + d.IntN(40), 1 + d.IntN(40), 3}
	return []trial.Trial{
		d.trial(program.Pool{Window: w, Average: d.coin()}, y, x),
		d.trial(program.MaxPoolGrad{Window: w, Gate: d.coin()}, x, x, y),
		d.trial(program.AvgPoolGrad{Window: w}, x, y),
		d.trial(program.Resize{}, resized, x),
		d.trial(program.ResizeGrad{}, x, resized),
	}[d.IntN(5)]
}

func (d dice) reduce() trial.Trial {
	shape := tensor.Shape{d.pick(1, 3), d.pick(1, 2), d.pick(1, 5), d.pick(1, 2), d.pick(1, 4)}
	shape[d.IntN(len(shape))] = d.pick(33, 300, 5000)
	broadcast := func() tensor.Shape {
		s := shape[d.IntN(3):]
		for axis := range s {
			s = s.With(axis, d.pick(1, s[axis], s[axis]))
		}
		return s
	}
	from := d.IntN(len(shape))
	op := program.Reduce{Fold: program.Fold(d.IntN(4)), Formula: program.Apply(program.Sub), Shape: shape, From: from, To: from + 1 + d.IntN(len(shape)-from)}
	outer, _, inner := op.Split()
	return d.trial(op, tensor.Shape{outer, inner}, broadcast(), broadcast())
}

func TestRandomShapes(t *testing.T) {
	for _, c := range []struct {
		name  string
		start func(*testing.T, string) *rig
		draw  func(dice) trial.Trial
		count int
	}{
		{"matmul", ownKernels, dice.matMul, 40},
		{"conv", ownKernels, dice.conv, 90},
		{"pool and resize", ownKernels, dice.pool, 100},
		{"reduce", ownKernels, dice.reduce, 60},
		{"cuBLASLt", withLibraries, dice.matMul, 15},
		{"cuDNN", withLibraries, dice.conv, 40},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := c.start(t, "")
			d := r.open(0)
			s := must(d.NewStream())
			for seed := range c.count {
				check(t, try(t, d, s, c.draw(dice{rand.New(rand.NewPCG(1, uint64(seed)))})))
			}
			if r.warnings.Len() > 0 {
				t.Error(&r.warnings)
			}
		})
	}
}

func try(t *testing.T, d device.Device, s device.Stream, c trial.Trial) (err error) {
	p, regions := c.Program()
	exe := must(d.Load(p))
	b := device.Bindings{Scratch: alloc(d, exe.ScratchBytes())}
	for i, data := range regions {
		b.Regions[i] = alloc(d, len(data))
		err = cmp.Or(err, s.Upload(b.Regions[i], data))
	}
	err = cmp.Or(err, s.Upload(b.Scratch, trial.Poisoned(b.Scratch.Size)), s.Run(t.Context(), exe, &b))
	for i, span := range b.Regions {
		err = cmp.Or(err, s.Download(regions[i], span), s.Sync(), span.Memory.Free())
	}
	if distance := c.Distance(regions); err == nil && !(distance <= c.Limit) {
		return fmt.Errorf("%#v by %s is off by %g: %v", c.Op, exe.Implementations(), distance, p)
	}
	return cmp.Or(err, b.Scratch.Memory.Free())
}
