package cudnn

import (
	_ "embed"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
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

// forH100 gives the real library, planning from a card's properties in place of a handle.
func forH100(t *testing.T, policy library.Policy) *cudnn {
	const (
		propertiesKind      = 38   // CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR
		propertiesJSON      = 2702 // CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION
		heuristicProperties = 204  // CUDNN_ATTR_ENGINEHEUR_DEVICEPROP
		planProperties      = 407  // CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP
		ofChar              = 24   // CUDNN_TYPE_CHAR
	)
	loaded, err := Load(realLibrary(t))
	if err != nil {
		t.Fatal(err)
	}
	l := loaded.(*cudnn)
	b := &builder{cudnn: l}
	card := b.describe(propertiesKind, with(propertiesJSON, ofChar, h100...))
	if b.err != nil {
		t.Fatal(b.err)
	}
	l.policy, l.plans = policy, []*builder{b}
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

func (c layer) passes() []kernels.Call {
	operands := func(shapes ...tensor.Shape) (list []kernels.Operand) {
		for _, s := range shapes {
			list = append(list, kernels.Operand{Type: tensor.Type{DType: tensor.Float32, Shape: s}})
		}
		return list
	}
	both := func(n int) [2]int { return [2]int{n, n} }
	w := program.Window{Size: both(c.size), Stride: both(c.stride), Dilation: both(c.dilation), Pad: both(c.pad)}
	kernel := tensor.Shape{c.size, c.size, c.x[3] / c.groups, c.y[3]}
	return []kernels.Call{
		{Op: program.Conv{Window: w, Groups: c.groups}, In: operands(c.x, kernel), Out: operands(c.y)},
		{Op: program.ConvInputGrad{Window: w, Groups: c.groups}, In: operands(c.y, kernel), Out: operands(c.x)},
		{Op: program.ConvKernelGrad{Window: w, Groups: c.groups}, In: operands(c.x, c.y), Out: operands(kernel)},
	}
}

func TestRealLibraryPlansForAnH100(t *testing.T) {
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
	for _, policy := range []library.Policy{{Deterministic: true}, {TF32: true, Deterministic: true}} {
		l := forH100(t, policy)
		for name, layer := range layers {
			for _, call := range layer.passes() {
				p, err := l.Plan(call)
				if err != nil {
					t.Errorf("%s, %v, %+v: %v", name, call.Op, policy, err)
					continue
				}
				if tf32 := strings.HasSuffix(p.Name(), "tf32"); tf32 != policy.TF32 && (tf32 || name == "U-Net, deepest") {
					t.Errorf("%s, %v, %+v: it got %s", name, call.Op, policy, p.Name())
				}
			}
		}
	}
}

func TestRealLibraryRefusesAWrongShape(t *testing.T) {
	wrong := layer{tensor.Shape{1, 8, 8, 8}, tensor.Shape{1, 5, 5, 8}, 3, 1, 1, 0, 1}
	if _, err := forH100(t, library.Policy{}).Plan(wrong.passes()[0]); err == nil || !strings.Contains(err.Error(), "BAD_PARAM") {
		t.Errorf("the error is %v", err)
	}
}
