package cuda

import (
	"errors"
	"time"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/internal/device"
)

type event struct {
	gpu    *gpu
	handle driver.Event
}

func (d *gpu) NewEvent() (device.Event, error) {
	e := &event{gpu: d}
	err := d.change(func() (err error) {
		if e.handle, err = d.driver.NewEvent(); err == nil {
			d.events = append(d.events, e.handle)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return e, nil
}

// callWith is call on the handle of an event.
func (d *gpu) callWith(e device.Event, f func(driver.Event) error) error {
	own, ok := e.(*event)
	if !ok || own.gpu.closed.Load() {
		return errors.New("the event is not of an open CUDA device")
	}
	return d.call(func() error { return f(own.handle) })
}

func (e *event) Sync() error {
	return e.gpu.call(func() error { return e.gpu.driver.SyncEvent(e.handle) })
}

func (e *event) Since(earlier device.Event) (elapsed time.Duration, err error) {
	err = e.gpu.callWith(earlier, func(from driver.Event) (err error) {
		elapsed, err = e.gpu.elapsed(from, e.handle)
		return err
	})
	return elapsed, err
}

// elapsed is the time between two events that have been reached. It needs the card's context.
func (d *gpu) elapsed(from, to driver.Event) (time.Duration, error) {
	milliseconds, err := d.driver.Milliseconds(from, to)
	return time.Duration(milliseconds * float64(time.Millisecond)), err
}
