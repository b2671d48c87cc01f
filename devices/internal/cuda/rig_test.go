package cuda_test

import (
	"bytes"
	"cmp"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices/internal/cuda"
	"github.com/pipe/pipe/devices/internal/cuda/standin"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
)

// rig is the stand-in with options that use it.
type rig struct {
	*standin.Driver
	t        *testing.T
	options  cuda.Options
	warnings bytes.Buffer
}

func ownKernels(t *testing.T, settings string) *rig {
	r := &rig{Driver: standin.Start(t, settings), t: t}
	logger := hclog.New(&hclog.LoggerOptions{Output: &r.warnings, Level: hclog.Warn})
	r.options = cuda.Options{OwnKernels: true, Deterministic: true, Logger: logger}
	return r
}

func withLibraries(t *testing.T, settings string) *rig {
	r := ownKernels(t, settings)
	r.options.OwnKernels = false
	r.options.CuBLASPath, r.options.CuDNNPath = r.Libraries()
	return r
}

// open gives a device that is closed before the stand-in's findings are read.
func (r *rig) open(index int) device.Device {
	r.t.Helper()
	d, err := cuda.Open(index, r.options)
	check(r.t, err)
	r.t.Cleanup(func() { d.Close() })
	return d
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// must is for calls that no test makes fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error is %q, want one with %q", err, part)
		}
	}
}

func alloc(d device.Device, bytes int) device.Span {
	return device.Span{Memory: must(d.Alloc(bytes)), Size: bytes}
}

// network is a convolution with an epilogue and then a matmul, from Input through the arena into State.
func network() *program.Program {
	value := func(region program.Region, place int, shape ...int) program.Value {
		buffer := &program.Buffer{Region: region, DType: tensor.Float32, Len: tensor.Shape(shape).Size(), Offset: place * 1024}
		return program.Value{Buffer: buffer, Shape: shape}
	}
	x, hidden := value(program.Input, 0, 2, 4, 4, 3), value(program.Arena, 0, 2, 4, 4, 5)
	kernel, bias := value(program.State, 0, 5, 3, 3, 3), value(program.State, 1, 5)
	weights, y := value(program.State, 2, 80, 2), value(program.State, 3, 2, 2)
	window := program.CubicWindow(2, 3, 1, 1, 1)
	conv := program.Conv{Convolution: program.Convolution{Window: window, Groups: 1, FiltersFirst: true}, Epilogue: program.Steps{Bias: true, ReLU: true}.Epilogue()}
	return &program.Program{Name: "network", ArenaBytes: regionBytes, Instrs: []program.Instr{
		{Op: conv, In: []program.Value{x, kernel, bias}, Out: []program.Value{hidden}},
		{Op: program.MatMul{}, In: []program.Value{{Buffer: hidden.Buffer, Shape: tensor.Shape{2, 80}}, weights}, Out: []program.Value{y}},
	}}
}

const regionBytes = 4096

// wave is the contents of a region.
func wave() []byte {
	values := make([]float32, regionBytes/4)
	for i := range values {
		values[i] = float32(i*37%101-50) / 51
	}
	return tensor.Bytes(values)
}

// runNetwork runs the network once, and gives State. Any call may fail.
func runNetwork(t *testing.T, d device.Device) (state []byte, exe device.Executable, err error) {
	if exe, err = d.Load(network()); err != nil {
		return nil, nil, err
	}
	s, err := d.NewStream()
	if err != nil {
		return nil, nil, err
	}
	b := device.Bindings{Scratch: device.Span{Size: exe.ScratchBytes()}}
	if b.Scratch.Memory, err = d.Alloc(b.Scratch.Size); err != nil {
		return nil, nil, err
	}
	for i := range b.Regions {
		memory, err := d.Alloc(regionBytes)
		b.Regions[i] = device.Span{Memory: memory, Size: regionBytes}
		if err := cmp.Or(err, s.Upload(b.Regions[i], wave())); err != nil {
			return nil, nil, err
		}
	}
	state = make([]byte, regionBytes)
	return state, exe, cmp.Or(s.Run(t.Context(), exe, &b), s.Download(state, b.Regions[program.State]), s.Sync())
}

// networkError is how far State is from the reference's.
func networkError(state []byte) float64 {
	regions := [program.Regions][]byte{wave(), wave(), wave()}
	reference.RunProgram(network(), &regions)
	floats := func(b []byte) tensor.Tensor { return tensor.Of(tensor.View[float32](b), len(b)/4) }
	return optest.Tolerance{}.Between(floats(state), floats(regions[program.State]))
}
