package cpu

import (
	"errors"
	"testing"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/devices/internal/devicetest"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openFor(t *testing.T, threads int, level isa.Level) (device.Device, device.Stream) {
	d := open(threads, level)
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d, must(d.NewStream())
}

func span(d device.Device, size int) device.Span {
	return device.Span{Memory: must(d.Alloc(size)), Size: size}
}

// sevens loads a program that fills State with sevens.
func sevens(d device.Device) (device.Executable, *device.Bindings) {
	p, regions := optest.Trial{Op: program.Map{Formula: program.Constant(7)}, Out: optest.Blank(tensor.Float32, 1<<16)}.Program()
	exe := must(d.Load(p))
	b := &device.Bindings{Scratch: span(d, exe.ScratchBytes())}
	b.Regions[program.State] = span(d, len(regions[program.State]))
	return exe, b
}

func TestSuite(t *testing.T) {
	for _, level := range isa.Supported() {
		t.Run(level.String(), func(t *testing.T) {
			d, _ := openFor(t, 3, level)
			devicetest.Test(t, d)
		})
	}
}

func TestRunAllocatesNothing(t *testing.T) {
	d, s := openFor(t, 2, isa.Best())
	exe, b := sevens(d)
	e, ctx := must(d.NewEvent()), t.Context()
	allocs := testing.AllocsPerRun(20, func() {
		if err := errors.Join(s.Run(ctx, exe, b), s.Record(e), s.Sync()); err != nil {
			t.Fatal(err)
		}
	})
	if allocs > 0 {
		t.Errorf("a run makes %v allocations", allocs)
	}
}

func TestCopyBetweenDevices(t *testing.T) {
	a, _ := openFor(t, 1, isa.Best())
	b, s := openFor(t, 1, isa.Best())
	src, dst := span(a, 5), span(b, 5)
	copy(src.Memory.Host(), "hello")
	if err := s.Copy(dst, src); err != nil || string(dst.Memory.Host()) != "hello" {
		t.Errorf("Copy gave %q, %v", dst.Memory.Host(), err)
	}
}

func TestMisuseIsAnError(t *testing.T) {
	d, s := openFor(t, 2, isa.Best())
	closed, closedStream := openFor(t, 2, isa.Best())
	exe, b := sevens(d)
	closedExe, closedBindings := sevens(closed)
	small, freed := span(d, 8), span(d, mapFrom)
	if err := errors.Join(freed.Memory.Free(), freed.Memory.Free(), closed.Close()); err != nil {
		t.Fatal(err)
	}
	_, tooLarge := d.Alloc(tensor.MaxBytes + 1)
	for name, err := range map[string]error{
		"too large an allocation":  tooLarge,
		"a span past the end":      s.Upload(small.Slice(4, 8), make([]byte, 8)),
		"sizes that differ":        s.Download(make([]byte, 4), small),
		"freed memory":             s.Copy(small, freed.Slice(0, 8)),
		"part of a word":           s.Fill(small.Slice(0, 6), 1),
		"no scratch":               s.Run(t.Context(), exe, &device.Bindings{Regions: b.Regions}),
		"a missing region":         s.Run(t.Context(), exe, &device.Bindings{Scratch: b.Scratch}),
		"another device's program": s.Run(t.Context(), closedExe, b),
		"a closed device":          closedStream.Run(t.Context(), closedExe, closedBindings),
	} {
		if err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
