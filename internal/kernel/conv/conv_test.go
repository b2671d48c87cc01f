package conv

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/gemm/gemmtest"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/winograd"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

const directTolerance, winogradTolerance = 3e-6, 1e-5

// layer is a convolution from x to y.
type layer struct {
	program.Window
	Groups   int
	Epilogue program.Epilogue
	x, y     volumes
	axes     int // of space
}

var passNames = []string{"forward", "input", "kernel"}

// pass fills the operands of one of the passes in passNames.
func (l layer) pass(r *rand.Rand, pass int) gemmtest.Case {
	shape := func(v volumes) tensor.Shape {
		return append(tensor.Shape{v.n}, []int{v.d, v.h, v.w, v.c}[3-l.axes:]...)
	}
	x, y, c := shape(l.x), shape(l.y), program.Convolution{Window: l.Window, Groups: l.Groups}
	kernel := c.KernelShape(x, y)
	switch pass {
	case 0:
		return gemmtest.NewCase(r, program.Conv{Convolution: c}, l.Epilogue, x, kernel, y)
	case 1:
		return gemmtest.NewCase(r, program.ConvInputGrad{Convolution: c}, l.Epilogue, y, kernel, x)
	}
	return gemmtest.NewCase(r, program.ConvKernelGrad{Convolution: c}, nil, x, y, kernel)
}

// square is a layer whose two axes are alike.
func square(n, side, channels, filters, size, stride, pad, groups int) layer {
	window := program.CubicWindow(2, size, stride, 1, pad)
	out := (side+2*pad-size)/stride + 1
	return layer{window, groups, nil, volumes{n, 1, side, side, channels}, volumes{n, 1, out, out, filters}, 2}
}

// cube is square for volumes.
func cube(n, side, channels, filters, size, stride, pad int) layer {
	l := square(n, side, channels, filters, size, stride, pad, 1)
	l.Window, l.x.d, l.y.d, l.axes = program.CubicWindow(3, size, stride, 1, pad), l.x.h, l.y.h, 3
	return l
}

// randomLayer has any window, and sizes up to the given ones. Some of its windows lie wholly outside the image.
func randomLayer(r *rand.Rand, side, groups, channels, filters int) layer {
	upTo := func(n int) int { return 1 + r.IntN(n) }
	l := layer{Groups: upTo(groups), Epilogue: gemmtest.RandomEpilogue(r), axes: []int{1, 2, 2, 3}[r.IntN(4)]}
	if l.Window = program.CubicWindow(0, 1, 1, 1, 0); l.axes == 3 {
		side = 2 + side/4
	}
	in, out := [3]int{1, 1, 1}, [3]int{1, 1, 1}
	for axis := 3 - l.axes; axis < 3; axis++ {
		l.Size[axis], l.Stride[axis], l.Dilation[axis], l.Pad[axis] = upTo(4), upTo(upTo(4)), upTo(upTo(4)), r.IntN(4)
		in[axis] = upTo(side)
		out[axis] = max(1, in[axis]/l.Stride[axis]+r.IntN(4)-2)
	}
	n := upTo(3)
	l.x, l.y = volumes{n, in[0], in[1], in[2], l.Groups * upTo(channels)}, volumes{n, out[0], out[1], out[2], l.Groups * upTo(filters)}
	return l
}

func plan(c gemmtest.Case, level isa.Level, threads int) gemm.Kernel {
	return New(level, threads, 0, c.Op, c.A.Shape, c.B.Shape, c.Out.Shape)
}

func planDirect(c gemmtest.Case, level isa.Level, threads int) gemm.Kernel {
	return newProblem(level, threads, c.Op, c.A.Shape, c.B.Shape, c.Out.Shape).directPlan()
}

func planLean(c gemmtest.Case, level isa.Level, threads int) gemm.Kernel {
	return newProblem(level, threads, c.Op, c.A.Shape, c.B.Shape, c.Out.Shape).leanPlan()
}

// checkWinograd checks a form at the levels at which it suits the case, and reports whether there was one.
func checkWinograd(t *testing.T, c gemmtest.Case, form int) (suits bool) {
	t.Helper()
	c.Check(t, func(c gemmtest.Case, level isa.Level, threads int) gemm.Kernel {
		if p := newProblem(level, threads, c.Op, c.A.Shape, c.B.Shape, c.Out.Shape); p.suits(winograd.Forms[form]) {
			suits = true
			return planTilings(p.tilings(form))
		}
		return nil
	}, winogradTolerance)
	return suits
}

// threeByThree are the positions in winograd.Forms of those for 3×3 kernels.
var threeByThree = []int{1, 2}

func TestWinogradTakesAnyWindow(t *testing.T) {
	r := rand.New(rand.NewPCG(11, 11))
	checked := map[[2]int]int{}
	for i := range 24 * len(winograd.Forms) {
		form := i / 3 % len(winograd.Forms)
		l := square(1+r.IntN(2), 1, []int{1, 3, 17, 40}[r.IntN(4)], 16+r.IntN(8), 1, 1, 0, 1)
		in, out := [3]*int{1: &l.x.h, 2: &l.x.w}, [3]*int{1: &l.y.h, 2: &l.y.w}
		for axis := program.Height; axis <= program.Width; axis++ {
			if *in[axis], *out[axis] = 2, 1+r.IntN(9); axis == program.Height && !winograd.Forms[form].Square {
				continue
			}
			l.Size[axis], l.Pad[axis] = winograd.Forms[form].Taps+r.IntN(4), r.IntN(2)+r.IntN(2)
			if r.IntN(3) == 0 {
				l.Dilation[axis] = 2 + r.IntN(3)
			} else {
				l.Stride[axis] = 1 + r.IntN(3)
				l.Size[axis] += (l.Stride[axis] - 1) * (winograd.Forms[form].Taps - 1)
			}
			*out[axis] += 4 * l.Dilation[axis] * r.IntN(2)
			*in[axis] = max((*out[axis]-1)*l.Stride[axis]+(l.Size[axis]-1)*l.Dilation[axis]+r.IntN(3)-2*l.Pad[axis], 2)
		}
		if i%3 == 1 {
			l.x.c, l.y.c = l.y.c, l.x.c
		}
		if l.x.c+l.y.c < 30 && r.IntN(2) == 0 {
			l.Groups = 2 + r.IntN(3)
			l.x.c, l.y.c = l.Groups*l.x.c, l.Groups*l.y.c
		}
		l.Epilogue = gemmtest.RandomEpilogue(r)
		if checkWinograd(t, l.pass(r, i%3), form) {
			checked[[2]int{form, i % 3}]++
		}
	}
	if hasTransforms(isa.Best()) && len(checked) < len(passNames)*len(winograd.Forms) {
		t.Errorf("some form was not checked in some pass: %v", checked)
	}
}

func TestWinogradMatchesReference(t *testing.T) {
	for name, limits := range map[string]struct{ cases, side, channels, filters int }{
		"small":          {60, 12, 40, 40},
		"many tiles":     {6, 70, 12, 12},
		"many channels":  {6, 8, 300, 20},
		"many filters":   {6, 8, 20, 300},
		"shared weights": {2, 36, 140, 10},
	} {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(5, 5))
			large := func(n int) int { return n - r.IntN(n/2) }
			for i := range limits.cases {
				l := square(1+r.IntN(3), 1, 8+large(limits.channels), 8+large(limits.filters), 3, 1, 1, 1)
				l.Epilogue, l.Pad = gemmtest.RandomEpilogue(r), [3]int{0, r.IntN(4), r.IntN(4)}
				l.x.h, l.x.w, l.y.h, l.y.w = large(limits.side), large(limits.side), large(limits.side), large(limits.side)
				checkWinograd(t, l.pass(r, i%3), threeByThree[i/3%2])
			}
		})
	}
}

func TestWinogradOnVolumesMatchesReference(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 9))
	for i := range 36 {
		l := cube(1+r.IntN(2), 3, 16+r.IntN(6), 16+r.IntN(6), 3, 1, 1)
		l.Epilogue, l.Size[0], l.Pad = gemmtest.RandomEpilogue(r), 1+r.IntN(4), [3]int{r.IntN(4), r.IntN(3), r.IntN(3)}
		l.x.d, l.x.h, l.x.w, l.y.d, l.y.h, l.y.w = 1+r.IntN(6), 1+r.IntN(8), 1+r.IntN(8), 1+r.IntN(6), 1+r.IntN(8), 1+r.IntN(8)
		switch i / 3 {
		case 0: // several blocks along each axis
			l.x.n, l.y.n, l.x.d, l.y.d, l.x.w, l.y.w = 1, 1, 35, 34, 21, 22
		case 1: // several spans of channels
			l.x.c, l.y.c = 70, 55
		}
		checkWinograd(t, l.pass(r, i%3), threeByThree[i/3%2])
	}
}

func TestWinogradTakesGroups(t *testing.T) {
	r := rand.New(rand.NewPCG(12, 12))
	for i, widths := range [][2]int{{4, 4}, {8, 8}, {16, 16}, {16, 8}, {70, 40}} {
		groups := 12 - 2*i
		l := square(1+i%3*(4-i), 12, groups*widths[0], groups*widths[1], 3+i%2, 1+i%2, 1, groups)
		l.y.h, l.y.w, l.Epilogue = 12, 12, gemmtest.RandomEpilogue(r)
		l.x.h, l.x.w = 12*l.Stride[1], 12*l.Stride[2]
		for pass := range passNames {
			c := l.pass(r, pass)
			c.Check(t, plan, winogradTolerance)
			if name := plan(c, isa.AVX2, 1).Name(); i%2 == 0 && !strings.HasPrefix(name, "winograd") {
				t.Errorf("%T in groups of %v takes the form %s", c.Op, widths, name)
			}
		}
	}
}

func TestChosenFormMatchesReference(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	for _, test := range []struct {
		layer layer
		pass  int
		plans int
		form  string
	}{
		{square(2, 12, 32, 32, 3, 1, 1, 1), 0, 1, "winograd"},
		{square(2, 13, 32, 32, 3, 1, 1, 1), 2, 1, "winograd"},
		{square(2, 13, 32, 32, 3, 1, 0, 1), 1, 3, "winograd"}, // and a row and a column that are direct
		{square(2, 2, 32, 32, 3, 1, 1, 1), 0, 1, "direct"},
		{square(2, 2, 32, 32, 3, 1, 1, 1), 2, 1, "direct"},
	} {
		test.layer.Epilogue = program.Steps{Bias: true, ReLUGrad: true}.Epilogue()
		c := test.layer.pass(r, test.pass)
		c.Check(t, plan, winogradTolerance)
		if got := plan(c, isa.AVX512, 1).(sequence); len(got) != test.plans || !strings.HasPrefix(got.Name(), test.form) {
			t.Errorf("%#v on %v: %d plans, led by %s; want %d, led by %s", c.Op, c.A.Shape, len(got), got.Name(), test.plans, test.form)
		}
	}
}

func TestScratchKeepsToLimit(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 8))
	for pass := range passNames {
		c := square(2, 32, 32, 32, 3, 1, 1, 1).pass(r, pass)
		for limit, form := range map[int]string{100 << 10: "direct", 1200 << 10: "winograd"} {
			limited := func(c gemmtest.Case, level isa.Level, threads int) gemm.Kernel {
				return New(level, threads, limit, c.Op, c.A.Shape, c.B.Shape, c.Out.Shape)
			}
			if p := limited(c, isa.AVX512, 64); !strings.HasPrefix(p.Name(), form) || 4*p.ScratchLen() > limit {
				t.Errorf("%T within %d bytes: %s takes %d; want %s", c.Op, limit, p.Name(), 4*p.ScratchLen(), form)
			}
			c.Check(t, limited, winogradTolerance)
		}
	}
}

func TestDirectMatchesReference(t *testing.T) {
	for name, limits := range map[string]struct{ side, groups, channels, filters int }{
		"few channels":  {16, 1, 3, 80},
		"few filters":   {16, 1, 80, 3},
		"many channels": {4, 1, 300, 150},
		"many pixels":   {60, 1, 6, 6},
		"groups":        {10, 4, 6, 20},
		"depthwise":     {14, 70, 1, 1},
		"wide":          {4, 600, 1, 1},
		"multiplier":    {10, 20, 1, 3},
	} {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 1))
			for i := range 45 {
				l := randomLayer(r, limits.side, limits.groups, limits.channels, limits.filters)
				c := l.pass(r, i%3)
				c.Check(t, planDirect, directTolerance)
				if i%3 != 2 {
					c.Check(t, planLean, directTolerance)
				}
			}
		})
	}
}

func TestLargeDepthwiseKernelsMatchReference(t *testing.T) {
	r := rand.New(rand.NewPCG(10, 10))
	for i := range 30 {
		channels := 2 + r.IntN(r.IntN(300)+1)
		l := square(1+r.IntN(3), 8+r.IntN(6), channels, channels, 5+r.IntN(3), 1, r.IntN(5), channels)
		l.Epilogue = gemmtest.RandomEpilogue(r)
		l.pass(r, i%3).Check(t, plan, directTolerance)
	}
}

func TestMergedGroupsMatchReference(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	for i := range 60 {
		randomLayer(r, 8, 24, 5, 5).pass(r, i%3).Check(t, plan, directTolerance)
	}
}

// A NaN in B also spoils the sums in which it meets a padding zero, so only A has one.
func TestDirectPropagatesNaN(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for i := range 60 {
		c := randomLayer(r, 8, 3, 4, 20).pass(r, i%3)
		for _, operand := range []tensor.Tensor{c.A, c.Full} {
			operand.Float32s()[r.IntN(operand.Shape.Size())] = float32(math.NaN())
		}
		c.Check(t, planDirect, directTolerance)
	}
}

func TestRunAllocatesNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for _, l := range []layer{
		square(4, 24, 32, 32, 3, 1, 1, 1), square(4, 24, 3, 70, 3, 2, 1, 1), square(1, 8, 20, 20, 3, 1, 1, 20),
		square(1, 8, 20, 20, 3, 1, 1, 10), cube(2, 8, 16, 16, 3, 1, 1), cube(2, 6, 3, 16, 3, 2, 1),
	} {
		for pass, name := range passNames {
			c := l.pass(r, pass)
			for _, level := range isa.Supported() {
				if p := plan(c, level, 1); c.Allocations(p) != 0 {
					t.Errorf("%s allocates in the %s pass", p.Name(), name)
				}
			}
		}
	}
}

func BenchmarkConv(b *testing.B) {
	for _, model := range []struct {
		name   string
		layers []layer
	}{
		{"cnn", []layer{square(128, 28, 1, 32, 3, 1, 0, 1), square(128, 13, 32, 64, 3, 1, 0, 1)}},
		{"unet", []layer{
			square(4, 128, 1, 16, 3, 1, 1, 1), square(4, 128, 16, 16, 3, 1, 1, 1), square(4, 128, 32, 16, 3, 1, 1, 1),
			square(4, 64, 32, 32, 3, 1, 1, 1), square(4, 32, 64, 64, 3, 1, 1, 1), square(4, 32, 128, 64, 3, 1, 1, 1),
			square(4, 16, 128, 128, 3, 1, 1, 1), square(4, 128, 16, 32, 2, 2, 0, 1), square(4, 128, 16, 2, 1, 1, 0, 1),
		}},
		{"classic", []layer{
			square(1, 392, 64, 64, 3, 1, 0, 1), square(1, 200, 128, 128, 3, 1, 0, 1), square(1, 138, 256, 256, 3, 1, 0, 1),
			square(1, 66, 512, 512, 3, 1, 0, 1), square(1, 30, 1024, 1024, 3, 1, 0, 1), square(1, 104, 256, 512, 2, 2, 0, 1),
		}},
		{"resnet", []layer{
			square(32, 64, 3, 64, 7, 2, 3, 1), square(32, 16, 64, 64, 3, 1, 1, 1), square(32, 16, 64, 128, 3, 2, 1, 1),
			square(32, 8, 128, 128, 3, 1, 1, 1), square(32, 4, 256, 256, 3, 1, 1, 1), square(32, 4, 256, 512, 3, 2, 1, 1),
			square(32, 2, 512, 512, 3, 1, 1, 1),
		}},
		{"unet3d", []layer{
			cube(2, 32, 1, 16, 3, 1, 1), cube(2, 32, 16, 16, 3, 1, 1), cube(2, 32, 32, 16, 3, 1, 1), cube(2, 16, 32, 32, 3, 1, 1),
			cube(2, 16, 64, 32, 3, 1, 1), cube(2, 8, 64, 64, 3, 1, 1), cube(2, 32, 16, 32, 2, 2, 0), cube(2, 32, 8, 8, 3, 1, 1),
		}},
		{"mobile", []layer{
			square(32, 32, 96, 96, 3, 1, 1, 96), square(32, 8, 512, 512, 3, 2, 1, 512), square(32, 32, 96, 24, 1, 1, 0, 1),
		}},
	} {
		for _, l := range model.layers {
			for pass, name := range passNames {
				b.Run(fmt.Sprintf("%s/%d,%d-%d,%dby%d/%s", model.name, l.x.h, l.x.c, l.y.c, l.Size[2], l.Stride[2], name), l.benchmark(pass))
			}
		}
	}
}

// benchmark counts the multiplications of the direct form, whichever form runs.
func (l layer) benchmark(pass int) func(*testing.B) {
	return func(b *testing.B) {
		l.Epilogue = program.Steps{Bias: true, ReLU: pass == 0, ReLUGrad: pass == 1}.Epilogue()
		c, threads := l.pass(rand.New(rand.NewPCG(4, 4)), pass), runtime.GOMAXPROCS(0)
		c.Time(b, plan(c, isa.Best(), threads), threads, l.y.n*l.y.d*l.y.h*l.y.w*l.y.c*l.Taps()*l.x.c/l.Groups)
	}
}
