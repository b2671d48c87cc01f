package cuda

import (
	"cmp"
	"context"
	"errors"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/internal/device"
)

// stream is a device.Stream.
type stream struct {
	gpu    *gpu
	handle driver.Stream

	// A copy to ordinary memory would block, so small downloads wait in pinned memory until Sync.
	staging []byte // its length is the part in use
	staged  []download
}

type download struct{ dst, src []byte }

const stagingBytes = 64 << 10

func (d *gpu) NewStream() (device.Stream, error) {
	staging, err := d.AllocPinned(stagingBytes)
	if err != nil {
		return nil, err
	}
	s := &stream{gpu: d, staging: staging.Host()[:0]}
	if err := d.change(func() (err error) { s.handle, err = d.addStream(); return err }); err != nil {
		return nil, err
	}
	return s, nil
}

func (d *gpu) addStream() (driver.Stream, error) {
	handle, err := d.driver.NewStream()
	if err == nil {
		d.streams = append(d.streams, handle)
	}
	return handle, err
}

// at queues work on the first size bytes of a span, if there are any.
func (s *stream) at(span device.Span, size int, queue func(address uintptr) error) error {
	address, err := locate(span, size)
	if err != nil || size == 0 {
		return err
	}
	return s.gpu.call(func() error { return queue(address) })
}

func (s *stream) Upload(dst device.Span, src []byte) error {
	return s.at(dst, len(src), func(to uintptr) error { return s.gpu.driver.Upload(s.handle, to, src) })
}

func (s *stream) Download(dst []byte, src device.Span) error {
	if len(s.staged) > 0 && len(s.staging)+len(dst) > stagingBytes {
		if err := s.Sync(); err != nil {
			return err
		}
	}
	return s.at(src, len(dst), func(from uintptr) error {
		to := dst
		if used := len(s.staging); len(dst) <= stagingBytes {
			s.staging = s.staging[:used+len(dst)]
			to = s.staging[used:]
			s.staged = append(s.staged, download{dst, to})
		}
		return s.gpu.driver.Download(s.handle, to, from)
	})
}

// Copy also works between cards, whose addresses are all in one space.
func (s *stream) Copy(dst, src device.Span) error {
	from, err := locate(src, src.Size)
	if err != nil {
		return err
	}
	return s.at(dst, src.Size, func(to uintptr) error { return s.gpu.driver.Copy(s.handle, to, from, src.Size) })
}

func (s *stream) Fill(dst device.Span, word uint32) error {
	return s.at(dst, dst.Size, func(to uintptr) error { return s.gpu.driver.Fill(s.handle, to, word, dst.Size/4) })
}

func (s *stream) Run(ctx context.Context, exe device.Executable, b *device.Bindings) error {
	e, err := s.runnable(ctx, exe)
	if err != nil {
		return err
	}
	return s.gpu.call(func() error {
		if s.gpu.profiler.file != nil {
			return s.runTimed(ctx, run{e, *b}, nil)
		}
		graph, err := s.graph(ctx, run{e, *b})
		if err != nil {
			return err
		}
		return s.gpu.driver.LaunchGraph(s.handle, graph)
	})
}

func (s *stream) RunTimed(ctx context.Context, exe device.Executable, b *device.Bindings, since device.Event) (times []device.KernelTime, err error) {
	e, err := s.runnable(ctx, exe)
	if err != nil {
		return nil, err
	}
	err = s.gpu.callWith(since, func(origin driver.Event) error {
		return s.runTimed(ctx, run{e, *b}, func(t *timing, start, end driver.Event) error {
			from, fromErr := s.gpu.elapsed(origin, start)
			to, toErr := s.gpu.elapsed(origin, end)
			times = append(times, device.KernelTime{Instrs: t.instrs, Implementation: t.implementation, Start: from, End: to})
			return cmp.Or(fromErr, toErr)
		})
	})
	return times, err
}

// runnable gives a program that this device has loaded, unless ctx has ended.
func (s *stream) runnable(ctx context.Context, exe device.Executable) (*executable, error) {
	e, ok := exe.(*executable)
	if !ok || e.gpu != s.gpu {
		return nil, errors.New("the program was loaded on another device")
	}
	return e, ctx.Err()
}

func (s *stream) Sync() error {
	if err := s.gpu.call(func() error { return s.gpu.driver.SyncStream(s.handle) }); err != nil {
		return err
	}
	for _, d := range s.staged {
		copy(d.dst, d.src)
	}
	clear(s.staged)
	s.staging, s.staged = s.staging[:0], s.staged[:0]
	return nil
}

func (s *stream) Record(e device.Event) error {
	return s.gpu.callWith(e, func(handle driver.Event) error { return s.gpu.driver.Record(s.handle, handle) })
}

func (s *stream) Wait(e device.Event) error {
	return s.gpu.callWith(e, func(handle driver.Event) error { return s.gpu.driver.Wait(s.handle, handle) })
}
