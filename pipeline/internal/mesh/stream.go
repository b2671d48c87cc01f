package mesh

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/timeline"
)

// maxOpenSpans bounds the events that a stream holds, and with them how far the host runs ahead of the device.
const maxOpenSpans = 512

// timedStream is a stream that times its work, by the device's own clock.
type timedStream struct {
	device.Stream
	device device.Device
	track  string
	busy   time.Duration // up to the last call of finish

	open  []span
	spare []device.Event

	timeline     *timeline.Recorder // nil unless a trace is being taken
	timesKernels bool
	// The device reached origin at originTime, which ties its clock to the host's.
	origin     device.Event
	originTime time.Time
}

type span struct {
	name       string
	start, end device.Event
	kernels    []device.KernelTime
}

func newTimedStream(d device.Device, track string) (*timedStream, error) {
	stream, err := d.NewStream()
	return &timedStream{Stream: stream, device: d, track: track}, err
}

func (s *timedStream) mark() (e device.Event, err error) {
	if n := len(s.spare); n > 0 {
		e, s.spare = s.spare[n-1], s.spare[:n-1]
	} else if e, err = s.device.NewEvent(); err != nil {
		return nil, err
	}
	return e, s.Record(e)
}

// timed measures the time that the device spends on whatever work queues.
func (s *timedStream) timed(name string, work func() error) (err error) {
	sp := span{name: name}
	if sp.start, err = s.mark(); err != nil {
		return err
	}
	if err = work(); err != nil {
		return err
	}
	return s.end(sp)
}

// run queues a program, and times it.
func (s *timedStream) run(ctx context.Context, name string, exe device.Executable, b *device.Bindings) (err error) {
	if !s.timesKernels {
		return s.timed(name, func() error { return s.Run(ctx, exe, b) })
	}
	sp := span{name: name}
	if sp.start, err = s.mark(); err != nil {
		return err
	}
	if sp.kernels, err = s.RunTimed(ctx, exe, b, sp.start); err != nil {
		return err
	}
	return s.end(sp)
}

// end closes a span after the work that has been queued.
func (s *timedStream) end(sp span) (err error) {
	if sp.end, err = s.mark(); err != nil {
		return err
	}
	if s.open = append(s.open, sp); len(s.open) == maxOpenSpans {
		return s.finish()
	}
	return nil
}

// finish blocks until the queued work is done, and adds its time to busy.
func (s *timedStream) finish() error {
	if err := s.Sync(); err != nil {
		return err
	}
	open := s.open
	s.open = s.open[:0]
	for _, sp := range open {
		length, err := sp.end.Since(sp.start)
		if err != nil {
			return err
		}
		s.busy += length
		if s.timeline != nil {
			offset, err := sp.start.Since(s.origin)
			if err != nil {
				return err
			}
			s.record(sp, s.originTime.Add(offset), length)
		}
		s.spare = append(s.spare, sp.start, sp.end)
	}
	return nil
}

// record adds a span to the timeline, and its kernels on a track of their own.
func (s *timedStream) record(sp span, start time.Time, length time.Duration) {
	s.timeline.Span(s.track, sp.name, start, start.Add(length), nil)
	for _, k := range sp.kernels {
		var layers, ops []string
		for _, instr := range k.Instrs {
			layer := cmp.Or(instr.Layer, sp.name)
			if instr.Backward {
				layer += " (backward)"
			}
			if !slices.Contains(layers, layer) {
				layers = append(layers, layer)
			}
			ops = append(ops, instr.Op.String()+" "+instr.Out[0].Shape.String())
		}
		details := map[string]any{"ops": ops, "kernel": k.Implementation}
		s.timeline.Span(s.track+": layers", strings.Join(layers, ", "), start.Add(k.Start), start.Add(k.End), details)
	}
}

// trace records later work on a timeline, or with nil on none.
func (s *timedStream) trace(to *timeline.Recorder, kernels bool) (err error) {
	if err = s.finish(); err != nil {
		return err
	}
	if s.origin, err = s.mark(); err != nil {
		return err
	}
	err = s.origin.Sync()
	s.timeline, s.timesKernels, s.originTime = to, kernels, time.Now()
	return err
}
