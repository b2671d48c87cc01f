package mesh

import (
	"time"

	"github.com/pipe/pipe/internal/device"
)

// Tracer receives what a device did, and when. It is called from several goroutines.
type Tracer func(track, name string, start, end time.Time)

// maxOpenSpans bounds the events that a stream holds, and with them how far the host runs ahead of the device.
const maxOpenSpans = 512

// timedStream is a stream that times its work, by the device's own clock.
type timedStream struct {
	device.Stream
	device device.Device
	track  string
	busy   time.Duration // up to the last call of finish

	open   []span
	spare  []device.Event
	tracer Tracer
	// The device reached origin at originTime, which ties its clock to the host's.
	origin     device.Event
	originTime time.Time
}

type span struct {
	name       string
	start, end device.Event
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
		if s.tracer != nil {
			offset, err := sp.start.Since(s.origin)
			if err != nil {
				return err
			}
			s.tracer(s.track, sp.name, s.originTime.Add(offset), s.originTime.Add(offset+length))
		}
		s.spare = append(s.spare, sp.start, sp.end)
	}
	return nil
}

// trace sends later work to a tracer, or to none.
func (s *timedStream) trace(tracer Tracer) (err error) {
	if err = s.finish(); err != nil {
		return err
	}
	if s.origin, err = s.mark(); err != nil {
		return err
	}
	err = s.origin.Sync()
	s.tracer, s.originTime = tracer, time.Now()
	return err
}
