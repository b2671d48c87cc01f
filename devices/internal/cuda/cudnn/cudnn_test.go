package cudnn

import (
	_ "embed"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/devices/internal/cuda/native"
	"github.com/pipe/pipe/devices/internal/cuda/pieces"
	"github.com/pipe/pipe/devices/internal/cuda/probe"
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
	for _, piece := range []pieces.Piece{pieces.Libraries, pieces.Libraries13} {
		t.Run(string(piece), func(t *testing.T) {
			path, stub := piece.Need(t, "lib/libcudnn.so.9"), pieces.Headers.Need(t, pieces.Target, "lib/stubs/libcuda.so")
			if !probe.InChild(t) {
				return
			}
			// With no libcuda at all, cuDNN would hide the engines that compile at run time.
			if err := native.Load(stub, new(struct{})); err != nil {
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

const room = 256 << 20

type layer struct {
	x, y                        tensor.Shape
	size, stride, dilation, pad int
	groups                      int
}

func (c layer) passes(dtype tensor.DType) []kernels.Call {
	operands := func(shapes ...tensor.Shape) (list []kernels.Operand) {
		for _, s := range shapes {
			list = append(list, kernels.Operand{Type: tensor.Type{DType: dtype, Shape: s}})
		}
		return list
	}
	both := func(n int) [2]int { return [2]int{n, n} }
	w := program.Window2D{Size: both(c.size), Stride: both(c.stride), Dilation: both(c.dilation), Pad: both(c.pad)}.In3D()
	kernel := tensor.Shape{c.size, c.size, c.x[3] / c.groups, c.y[3]}
	return []kernels.Call{
		{Op: program.Conv{Convolution: program.Convolution{Window: w, Groups: c.groups}}, In: operands(c.x, kernel), Out: operands(c.y), ScratchLimit: room},
		{Op: program.ConvInputGrad{Convolution: program.Convolution{Window: w, Groups: c.groups}}, In: operands(c.y, kernel), Out: operands(c.x), ScratchLimit: room},
		{Op: program.ConvKernelGrad{Convolution: program.Convolution{Window: w, Groups: c.groups}}, In: operands(c.x, c.y), Out: operands(kernel), ScratchLimit: room},
	}
}

// stem is the first convolution of a ResNet.
func stem(batch, channels int) layer {
	return layer{tensor.Shape{batch, 224, 224, channels}, tensor.Shape{batch, 112, 112, 64}, 7, 2, 1, 2, 1}
}

func TestRealLibraryPlansForAnH100(t *testing.T) { eachVersion(t, plansEveryLayer) }

func plansEveryLayer(t *testing.T, l *cudnn) {
	type shape = tensor.Shape
	layers := map[string]layer{
		"U-Net, first":    {shape{4, 572, 572, 1}, shape{4, 570, 570, 64}, 3, 1, 1, 0, 1},
		"U-Net, widest":   {shape{4, 570, 570, 64}, shape{4, 568, 568, 64}, 3, 1, 1, 0, 1},
		"U-Net, deepest":  {shape{4, 30, 30, 1024}, shape{4, 28, 28, 1024}, 3, 1, 1, 0, 1},
		"U-Net, upwards":  {shape{4, 56, 56, 512}, shape{4, 28, 28, 1024}, 2, 2, 1, 0, 1},
		"U-Net, last":     {shape{4, 388, 388, 64}, shape{4, 388, 388, 2}, 1, 1, 1, 0, 1},
		"same, 3 colours": {shape{128, 32, 32, 3}, shape{128, 32, 32, 32}, 3, 1, 1, 1, 1},
		"uneven padding":  {shape{128, 32, 32, 32}, shape{128, 16, 16, 64}, 3, 2, 1, 0, 1},
		"dilated":         {shape{8, 32, 32, 32}, shape{8, 32, 32, 32}, 3, 1, 2, 2, 1},
		"depthwise":       {shape{8, 32, 32, 32}, shape{8, 32, 32, 32}, 3, 1, 1, 1, 32},
	}
	for _, c := range []struct {
		dtype       tensor.DType
		tf32        bool
		tensorCores string // what the deepest layer's plans must name
	}{{tensor.Float32, false, ""}, {tensor.Float32, true, "tf32"}, {tensor.Float16, false, "float16"}, {tensor.BFloat16, false, "bfloat16"}} {
		l.policy = library.Policy{TF32: c.tf32, Deterministic: true}
		for name, layer := range layers {
			for _, call := range layer.passes(c.dtype) {
				p, err := l.Plan(call)
				if err != nil {
					t.Errorf("%s, %v, %+v: %v", name, call.Op, c, err)
					continue
				}
				named := strings.Join(strings.Fields(p.Name())[3:], "")
				if p.ScratchBytes() > room || named != c.tensorCores && (named != "" || name == "U-Net, deepest") {
					t.Errorf("%s, %v, %+v: it got %s, with %d bytes", name, call.Op, c, p.Name(), p.ScratchBytes())
				}
			}
		}
	}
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
		b := &builder{cudnn: l}
		defer b.destroy()
		c, _ := convolutionOf(call)
		first := b.empty(engineKind)
		read(b, b.configs(b.graph(c), bestFirst)[0], configEngine, ofDescriptor, []uintptr{first})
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
		if maps, err := os.ReadFile("/proc/self/maps"); err != nil || strings.Contains(string(maps), "libnvrtc-builtins") {
			t.Errorf("NVRTC has compiled something (%v)", err)
		}
	})
}
