package cpu

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// stream does each piece of work at once, on the caller's goroutine. So there is never anything to wait for.
type stream struct{ processor *processor }

func (stream) Wait(device.Event) error { return nil }
func (stream) Sync() error             { return nil }

func (stream) Upload(dst device.Span, src []byte) error {
	to, err := bytesOf(dst)
	if err != nil {
		return err
	}
	return copyAll(to, src)
}

func (stream) Download(dst []byte, src device.Span) error {
	from, err := bytesOf(src)
	if err != nil {
		return err
	}
	return copyAll(dst, from)
}

func (s stream) Copy(dst, src device.Span) error {
	from, err := bytesOf(src)
	if err != nil {
		return err
	}
	return s.Upload(dst, from)
}

func copyAll(dst, src []byte) error {
	if len(dst) != len(src) {
		return fmt.Errorf("cannot copy %d bytes to a place of %d", len(src), len(dst))
	}
	copy(dst, src)
	return nil
}

func (stream) Fill(dst device.Span, word uint32) error {
	to, err := bytesOf(dst)
	if err != nil {
		return err
	}
	if dst.Offset%4 != 0 || dst.Size%4 != 0 {
		return fmt.Errorf("cannot fill %d bytes at offset %d with whole words", dst.Size, dst.Offset)
	}
	vec.Fill(tensor.View[float32](to), math.Float32frombits(word))
	return nil
}

func (s stream) Run(ctx context.Context, exe device.Executable, b *device.Bindings) error {
	return s.run(ctx, exe, b, nil)
}

func (s stream) RunTimed(ctx context.Context, exe device.Executable, b *device.Bindings, since device.Event) ([]device.KernelTime, error) {
	origin, ok := since.(*event)
	if !ok {
		return nil, errOtherEvent
	}
	now := func() time.Duration { return time.Since(epoch) - time.Duration(origin.at.Load()) }
	times := []time.Duration{now()}
	if err := s.run(ctx, exe, b, func() { times = append(times, now()) }); err != nil {
		return nil, err
	}
	instrs := exe.(*executable).instrs
	kernels := make([]device.KernelTime, len(instrs))
	for i, name := range exe.Implementations() {
		kernels[i] = device.KernelTime{Instrs: instrs[i : i+1], Implementation: name, Start: times[i], End: times[i+1]}
	}
	return kernels, nil
}

func (s stream) run(ctx context.Context, exe device.Executable, b *device.Bindings, afterEach func()) error {
	loaded, ok := exe.(*executable)
	if !ok || loaded.owner != s.processor {
		return errors.New("the program was loaded on another device")
	}
	s.processor.running.Lock()
	defer s.processor.running.Unlock()
	if s.processor.closed {
		return errClosed
	}
	scratch, err := bytesOf(b.Scratch)
	var regions [program.Regions][]byte
	for i := 0; i < len(regions) && err == nil; i++ {
		regions[i], err = bytesOf(b.Regions[i])
	}
	if err != nil {
		return err
	}
	return loaded.RunObserved(ctx, &regions, scratch, afterEach)
}

func bytesOf(span device.Span) ([]byte, error) {
	if span.Size == 0 {
		return nil, nil
	}
	data := span.Memory.Host()
	if span.Offset < 0 || span.Size < 0 || span.Size > len(data)-span.Offset {
		return nil, fmt.Errorf("%d bytes at offset %d lie outside the %d that the host can reach", span.Size, span.Offset, len(data))
	}
	return data[span.Offset:][:span.Size], nil
}

// event holds the time of its last recording, as nanoseconds since epoch.
type event struct{ at atomic.Int64 }

var (
	epoch         = time.Now()
	errOtherEvent = errors.New("the event belongs to another kind of device")
)

func (stream) Record(e device.Event) error {
	own, ok := e.(*event)
	if !ok {
		return errOtherEvent
	}
	own.at.Store(int64(time.Since(epoch)))
	return nil
}

func (*event) Sync() error { return nil }

func (e *event) Since(earlier device.Event) (time.Duration, error) {
	own, ok := earlier.(*event)
	if !ok {
		return 0, errOtherEvent
	}
	return time.Duration(e.at.Load() - own.at.Load()), nil
}
