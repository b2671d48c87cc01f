package mesh

import (
	"time"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/device"
)

// Tracer receives what a device did, and when. It is called from several goroutines.
type Tracer func(track, name string, start, end time.Time)

// maxOpenSpans bounds the events that a lane holds, and with them how far the host runs ahead of the device.
const maxOpenSpans = 512

// lane is a stream that times its work, by the device's own clock.
type lane struct {
	device.Stream
	device device.Device
	track  string
	busy   time.Duration // up to the last settle

	open   []span
	spare  []device.Event
	tracer Tracer
	origin device.Event // reached at originTime
	// originTime ties the device's clock to the host's.
	originTime time.Time
}

type span struct {
	name       string
	start, end device.Event
}

func newLane(open devices.Device, track string) (*lane, error) {
	d := open.(device.Device)
	stream, err := d.NewStream()
	return &lane{Stream: stream, device: d, track: track}, err
}

func (l *lane) mark() (e device.Event, err error) {
	if n := len(l.spare); n > 0 {
		e, l.spare = l.spare[n-1], l.spare[:n-1]
	} else if e, err = l.device.NewEvent(); err != nil {
		return nil, err
	}
	return e, l.Record(e)
}

// timed times whatever work queues.
func (l *lane) timed(name string, work func() error) (err error) {
	s := span{name: name}
	if s.start, err = l.mark(); err != nil {
		return err
	}
	if err = work(); err != nil {
		return err
	}
	if s.end, err = l.mark(); err != nil {
		return err
	}
	if l.open = append(l.open, s); len(l.open) == maxOpenSpans {
		return l.settle()
	}
	return nil
}

// settle waits for the queued work, and accounts for it.
func (l *lane) settle() error {
	if err := l.Sync(); err != nil {
		return err
	}
	open := l.open
	l.open = l.open[:0]
	for _, s := range open {
		length, err := s.end.Since(s.start)
		if err != nil {
			return err
		}
		l.busy += length
		if l.tracer != nil {
			offset, err := s.start.Since(l.origin)
			if err != nil {
				return err
			}
			l.tracer(l.track, s.name, l.originTime.Add(offset), l.originTime.Add(offset+length))
		}
		l.spare = append(l.spare, s.start, s.end)
	}
	return nil
}

// trace sends later work to a tracer, or to none.
func (l *lane) trace(tracer Tracer) (err error) {
	if err = l.settle(); err != nil {
		return err
	}
	if l.origin, err = l.mark(); err != nil {
		return err
	}
	err = l.origin.Sync()
	l.tracer, l.originTime = tracer, time.Now()
	return err
}
