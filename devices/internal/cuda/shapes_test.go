package cuda_test

import (
	"math/rand/v2"
	"testing"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// productMaker draws trials whose shapes reach the kernels' tiles, splits and phases.
type productMaker struct{ *rand.Rand }

func (d productMaker) pick(choices ...int) int { return choices[d.IntN(len(choices))] }
func (d productMaker) coin() bool              { return d.IntN(2) == 0 }

func (d productMaker) trial(op program.Op, out tensor.Shape, in ...tensor.Shape) optest.Trial {
	t := optest.Trial{Op: op, Out: []tensor.Tensor{tensor.New(tensor.Float32, out...)}, Tolerance: optest.Tolerance{Limit: 2e-5}}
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
func (d productMaker) product(op func(program.Epilogue) program.Op, out tensor.Shape, in ...tensor.Shape) optest.Trial {
	e := program.Steps{Bias: d.coin(), ReLU: d.coin(), ReLUGrad: d.coin()}
	if e.Bias {
		in = append(in, tensor.Shape{out.Last()})
	}
	if e.ReLUGrad {
		in = append(in, out)
	}
	return d.trial(op(e.Epilogue()), out, in...)
}

func (d productMaker) matMul() optest.Trial {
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
func (d productMaker) window(mostDilation int) (_ program.Window, x, y tensor.Shape) {
	axes := d.pick(1, 2, 2, 2, 3)
	w := program.CubicWindow(axes, 1, 1, 1, 0)
	x, y = tensor.Shape{d.pick(1, 2)}, nil
	y = append(y, x[0])
	for a := 3 - axes; a < 3; a++ {
		w.Size[a], w.Stride[a], w.Dilation[a] = d.pick(1, 2, 3, 4), d.pick(1, 1, 2, 3, 4), 1+d.IntN(mostDilation)
		spare := d.pick(0, 1, 4, 18)
		if axes == 3 {
			w.Size[a], spare = min(w.Size[a], 3), min(spare, 2)
		}
		reach := (w.Size[a]-1)*w.Dilation[a] + 1
		w.Pad[a] = d.IntN(reach)
		x, y = append(x, reach+spare), append(y, (spare+w.Pad[a]+d.IntN(reach))/w.Stride[a]+1)
	}
	return w, append(x, 0), append(y, 0)
}

func (d productMaker) conv() optest.Trial {
	w, x, y := d.window(3)
	groups, widths := d.pick(1, 1, 2), [][2]int{{1, 1}, {3, 4}, {2, 68}, {66, 3}, {5, 33}, {36, 1}}[d.IntN(6)]
	x, y = x.With(-1, groups*widths[0]), y.With(-1, groups*widths[1])
	kernel := program.Convolution{Window: w, Groups: groups}.KernelShape(x, y)
	switch d.IntN(3) {
	case 0:
		return d.product(func(e program.Epilogue) program.Op {
			return program.Conv{Convolution: program.Convolution{Window: w, Groups: groups}, Epilogue: e}
		}, y, x, kernel)
	case 1:
		return d.product(func(e program.Epilogue) program.Op {
			return program.ConvInputGrad{Convolution: program.Convolution{Window: w, Groups: groups}, Epilogue: e}
		}, x, y, kernel)
	}
	return d.trial(program.ConvKernelGrad{Convolution: program.Convolution{Window: w, Groups: groups}}, kernel, x, y)
}

// inHalf stores a product's factors and ReLU input in 16 bits, and perhaps its result.
func inHalf(draw func(productMaker) optest.Trial) func(productMaker) optest.Trial {
	return func(d productMaker) optest.Trial {
		t, dtype := draw(d), []tensor.DType{tensor.Float16, tensor.BFloat16}[d.IntN(2)]
		for i, x := range t.In {
			if len(x.Shape) > 1 {
				t.In[i] = x.As(dtype)
			}
		}
		if d.coin() {
			t.Out[0] = t.Out[0].As(dtype)
		}
		return t
	}
}

func TestOwnProductsOnRandomShapes(t *testing.T) {
	for _, c := range []struct {
		name  string
		draw  func(productMaker) optest.Trial
		count int
	}{
		{"matmul", productMaker.matMul, 40},
		{"conv", productMaker.conv, 90},
		{"16-bit matmul", inHalf(productMaker.matMul), 10},
		{"16-bit conv", inHalf(productMaker.conv), 20},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := ownKernels(t, "").open(0)
			for seed := range c.count {
				try(t, d, c.draw(productMaker{rand.New(rand.NewPCG(1, uint64(seed)))}), 0)
			}
		})
	}
}

func TestKeepsToTheScratchLimit(t *testing.T) {
	d := productMaker{rand.New(rand.NewPCG(1, 1))}
	long := tensor.Shape{3000, 64}
	trials := []optest.Trial{
		d.trial(program.MatMul{}, tensor.Shape{8, 8}, tensor.Shape{8, 1100}, tensor.Shape{1100, 8}),
		d.trial(program.Reduction(program.Sum, program.Identity(), long, 0, 1), long[1:], long),
	}
	for _, start := range []func(*testing.T, string) *rig{ownKernels, withLibraries} {
		device := start(t, "").open(0)
		for _, c := range trials {
			unlimited := try(t, device, c, 0).ScratchBytes()
			for _, limit := range []int{1, unlimited / 2, unlimited - 1} {
				if got := try(t, device, c, limit).ScratchBytes(); got > limit {
					t.Errorf("%v takes %d bytes under a limit of %d", c.Op, got, limit)
				}
			}
		}
	}
}

// try runs a trial, and compares the result with the reference.
func try(t *testing.T, d device.Device, c optest.Trial, scratchLimit int) device.Executable {
	p, regions := c.Program()
	p.ScratchLimit = scratchLimit
	s, exe := must(d.NewStream()), must(d.Load(p))
	b := device.Bindings{Scratch: alloc(d, exe.ScratchBytes())}
	for i, data := range regions {
		b.Regions[i] = alloc(d, len(data))
		check(t, s.Upload(b.Regions[i], data))
	}
	check(t, s.Upload(b.Scratch, optest.Poisoned(b.Scratch.Size)), s.Run(t.Context(), exe, &b))
	for i, span := range b.Regions {
		check(t, s.Download(regions[i], span), s.Sync(), span.Memory.Free())
	}
	if distance := c.Distance(regions); !(distance <= c.Limit) {
		t.Errorf("%#v by %s is off by %g: %v", c.Op, exe.Implementations(), distance, p)
	}
	return exe
}
