package cudnn

import (
	_ "embed"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/devices/internal/cuda/native"
	"github.com/pipe/pipe/devices/internal/cuda/pieces"
	"github.com/pipe/pipe/devices/internal/cuda/probe"
	"github.com/pipe/pipe/devices/internal/devicetest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

var (
	//go:embed constants.go
	constants string

	// The properties of an H100, written for this test and not read off a card.
	//go:embed testdata/h100.json
	h100 []byte
)

func realLibrary(t *testing.T) string { return pieces.Libraries.Need(t, "lib/libcudnn.so.9") }

func TestMatchesHeader(t *testing.T) {
	err := probe.Binding{
		Library: realLibrary(t), Header: "cudnn.h",
		Include: []string{pieces.Libraries.Need(t, "include"), pieces.Headers.Need(t, pieces.Target, "include")},
		API:     new(api), Constants: constants,
	}.Check()
	if err != nil {
		t.Error(err)
	}
}

// eachVersion runs a test on each real cuDNN.
func eachVersion(t *testing.T, test func(*testing.T, *cudnn)) {
	t.Helper()
	eachVersionOn(t, func(_ *testing.T, stub string) string { return stub }, test)
}

// eachVersionOn is eachVersion with another libcuda than the toolkit's stub.
func eachVersionOn(t *testing.T, driver func(t *testing.T, stub string) string, test func(*testing.T, *cudnn)) {
	for _, piece := range []pieces.Piece{pieces.Libraries, pieces.Libraries13} {
		t.Run(string(piece), func(t *testing.T) {
			path, stub := piece.Need(t, "lib/libcudnn.so.9"), pieces.Headers.Need(t, pieces.Target, "lib/stubs/libcuda.so")
			if !probe.InChild(t) {
				return
			}
			// With no libcuda at all, cuDNN would hide the engines that compile at run time.
			if err := native.Load(driver(t, stub), new(struct{})); err != nil {
				t.Fatal(err)
			}
			test(t, forH100(t, path))
		})
	}
}

// forH100 gives a real library, planning from a card's properties in place of a handle.
func forH100(t *testing.T, path string) *cudnn {
	const (
		propertiesKind      = 38   // CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR
		propertiesJSON      = 2702 // CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION
		heuristicProperties = 204  // CUDNN_ATTR_ENGINEHEUR_DEVICEPROP
		planProperties      = 407  // CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP
		ofChar              = 24   // CUDNN_TYPE_CHAR
	)
	loaded, _, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	l := loaded.(*cudnn)
	b := &builder{cudnn: l}
	card := b.describe(propertiesKind, with(propertiesJSON, ofChar, h100...))
	if b.err != nil {
		t.Fatal(b.err)
	}
	l.plans = []*builder{b}
	l.cardOfHeuristic = []attribute{with(heuristicProperties, ofDescriptor, card)}
	l.cardOfPlan = []attribute{with(planProperties, ofDescriptor, card)}
	t.Cleanup(l.Stop)
	return l
}

type layer struct {
	x, y                        tensor.Shape
	size, stride, dilation, pad int
	groups                      int
}

// passes gives the convolution, its two gradients, and then the convolution with each epilogue.
func (c layer) passes(dtype tensor.DType) []kernels.Call {
	call := func(op program.Op, out tensor.Shape, in ...tensor.Shape) kernels.Call {
		var operands []kernels.Operand
		for _, s := range append(in, out) {
			operands = append(operands, kernels.Operand{Type: tensor.Type{DType: dtype, Shape: s}})
		}
		return kernels.Call{Op: op, In: operands[:len(in)], Out: operands[len(in):]}
	}
	both := func(n int) []int { return []int{n, n} }
	window := program.NewWindow(both(c.size), both(c.stride), both(c.dilation), both(c.pad))
	conv := program.Convolution{Window: window, Groups: c.groups, FiltersFirst: true}
	kernel, bias := conv.KernelShape(c.x, c.y), c.y[3:]
	return []kernels.Call{
		call(program.Conv{Convolution: conv}, c.y, c.x, kernel),
		call(program.ConvInputGrad{Convolution: conv}, c.x, c.y, kernel),
		call(program.ConvKernelGrad{Convolution: conv}, kernel, c.x, c.y),
		call(program.Conv{Convolution: conv, Epilogue: program.Steps{Bias: true}.Epilogue()}, c.y, c.x, kernel, bias),
		call(program.Conv{Convolution: conv, Epilogue: program.Steps{Bias: true, ReLU: true}.Epilogue()}, c.y, c.x, kernel, bias),
	}
}

// stem is the first convolution of a ResNet.
func stem(batch, channels int) layer {
	return layer{tensor.Shape{batch, 224, 224, channels}, tensor.Shape{batch, 112, 112, 64}, 7, 2, 1, 2, 1}
}

var precisions = []struct {
	dtype       tensor.DType
	tf32        bool
	tensorCores string // what a plan that uses them names
	selfTest    devicetest.Precision
}{
	{tensor.Float32, false, "", devicetest.Float32},
	{tensor.Float32, true, "tf32", devicetest.TF32},
	{tensor.Float16, true, "float16", devicetest.Float16},
	{tensor.BFloat16, true, "bfloat16", devicetest.BFloat16},
}

// tensorCoresOf plans a call, and gives the type that it multiplies on tensor cores, if it does.
func tensorCoresOf(t *testing.T, l *cudnn, call kernels.Call) string {
	t.Helper()
	p, err := l.Plan(call)
	if err != nil {
		t.Fatalf("%v of %v, with %+v: %v", call.Op, call.In, l.policy, err)
	}
	if call.ScratchLimit > 0 && p.ScratchBytes() > max(call.ScratchLimit, leastWorkspace) {
		t.Errorf("%v of %v takes %d bytes under a limit of %d", call.Op, call.In, p.ScratchBytes(), call.ScratchLimit)
	}
	return strings.Join(strings.Fields(p.Name())[3:], "")
}

func TestRealLibraryPlansForAnH100(t *testing.T) {
	type shape = tensor.Shape
	wide := map[string]layer{ // These must get tensor cores where they may.
		"ResNet, stem":    stem(128, 8),
		"ResNet, halving": {shape{256, 56, 56, 64}, shape{256, 28, 28, 128}, 3, 2, 1, 0, 1},
		"ResNet, deepest": {shape{256, 7, 7, 512}, shape{256, 7, 7, 512}, 3, 1, 1, 1, 1},
		"U-Net, widest":   {shape{4, 570, 570, 64}, shape{4, 568, 568, 64}, 3, 1, 1, 0, 1},
		"U-Net, deepest":  {shape{4, 30, 30, 1024}, shape{4, 28, 28, 1024}, 3, 1, 1, 0, 1},
		"U-Net, upwards":  {shape{4, 56, 56, 512}, shape{4, 28, 28, 1024}, 2, 2, 1, 0, 1},
	}
	layers := map[string]layer{
		"ResNet, shortcut": {shape{256, 56, 56, 64}, shape{256, 28, 28, 128}, 1, 2, 1, 0, 1}, // cuDNN's heuristic puts plain engines first
		"U-Net, first":     {shape{4, 572, 572, 1}, shape{4, 570, 570, 64}, 3, 1, 1, 0, 1},
		"U-Net, last":      {shape{4, 388, 388, 64}, shape{4, 388, 388, 2}, 1, 1, 1, 0, 1},
		"same, 3 colours":  {shape{128, 32, 32, 3}, shape{128, 32, 32, 32}, 3, 1, 1, 1, 1},
		"dilated":          {shape{8, 32, 32, 32}, shape{8, 32, 32, 32}, 3, 1, 2, 2, 1},
		"depthwise":        {shape{8, 32, 32, 32}, shape{8, 32, 32, 32}, 3, 1, 1, 1, 32},
	}
	maps.Copy(layers, wide)
	eachVersion(t, func(t *testing.T, l *cudnn) {
		for _, p := range precisions {
			l.policy = library.Policy{TF32: p.tf32, Deterministic: true}
			for name, layer := range layers {
				_, isWide := wide[name]
				for _, call := range layer.passes(p.dtype) {
					if got := tensorCoresOf(t, l, call); got != p.tensorCores && (got != "" || isWide) {
						t.Errorf("%s, %v: its tensor cores multiply %q, want %q", name, call.Op, got, p.tensorCores)
					}
				}
			}
		}
	})
}

// A self-test that fell back on a sound card would fail there, and one that missed the tensor cores would prove little.
func TestRealLibraryPlansTheSelfTest(t *testing.T) {
	eachVersion(t, func(t *testing.T, l *cudnn) {
		for _, p := range precisions {
			l.policy = library.Policy{TF32: p.tf32, Deterministic: true}
			reached := map[string]bool{}
			for _, trial := range devicetest.LibraryTrials(program.Target{ConvLibrary: true}, p.selfTest) {
				got := tensorCoresOf(t, l, probe.CallOf(trial))
				reached[trial.Op.String()] = reached[trial.Op.String()] || got == p.tensorCores
			}
			if len(reached) != 5 || slices.Contains(slices.Collect(maps.Values(reached)), false) {
				t.Errorf("the ops that multiply %q on tensor cores are %v", p.tensorCores, reached)
			}
		}
	})
}

func TestTensorCoresGetTheScratchThatIsAllowed(t *testing.T) {
	eachVersion(t, func(t *testing.T, l *cudnn) {
		l.policy = library.Policy{TF32: true, Deterministic: true}
		stemKernelGrad := stem(128, 3).passes(tensor.Float32)[2] // Each engine for tensor cores needs over 460 MiB.
		for limit, want := range map[int]string{256 << 20: "", 1 << 30: "tf32"} {
			if stemKernelGrad.ScratchLimit = limit; tensorCoresOf(t, l, stemKernelGrad) != want {
				t.Errorf("within %d bytes, the stem's tensor cores do not multiply %q", limit, want)
			}
		}
		for _, call := range stem(256, 8).passes(tensor.BFloat16) {
			if call.ScratchLimit = 1; tensorCoresOf(t, l, call) == "" {
				t.Errorf("with no scratch to spare, %v gets no tensor cores", call.Op)
			}
		}
	})
}

func TestRealLibraryRefusesAWrongShape(t *testing.T) {
	eachVersion(t, func(t *testing.T, l *cudnn) {
		wrong := layer{tensor.Shape{1, 8, 8, 8}, tensor.Shape{1, 5, 5, 8}, 3, 1, 1, 0, 1}
		if _, err := l.Plan(wrong.passes(tensor.Float32)[0]); err == nil || !strings.Contains(err.Error(), "BAD_PARAM") {
			t.Errorf("the error is %v", err)
		}
	})
}

// For a depthwise convolution in 16 bits, cuDNN's first choice compiles at run time.
func TestEnginesThatCompileAtRunTimeArePassedOver(t *testing.T) {
	eachVersion(t, func(t *testing.T, l *cudnn) {
		call := layer{tensor.Shape{8, 32, 32, 32}, tensor.Shape{8, 32, 32, 32}, 3, 1, 1, 1, 32}.passes(tensor.BFloat16)[0]
		b, _ := l.graphOf(call)
		defer b.destroy()
		first := b.empty(engineKind)
		read(b.builder, b.configs(b.finish(), bestFirst)[0], configEngine, ofDescriptor, []uintptr{first})
		if b.precompiled(first) || b.err != nil {
			t.Fatalf("this test does not see an engine that compiles at run time (%v)", b.err)
		}
		p, err := l.Plan(call)
		if err != nil {
			t.Fatal(err)
		}
		if p.Name() == fmt.Sprint("cudnn engine ", b.readInt(first, engineIndex)) {
			t.Errorf("it got %s", p.Name())
		}
		if loaded, err := os.ReadFile("/proc/self/maps"); err != nil || strings.Contains(string(loaded), "libnvrtc-builtins") {
			t.Errorf("NVRTC has compiled something (%v)", err)
		}
	})
}
