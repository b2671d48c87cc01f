package mesh

import (
	"fmt"
	"sync"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages"
)

// Demand is what a dataset needs of the first device.
type Demand struct {
	Slots, SlotBytes int
	Prefetch         stages.Prefetch
}

// route is the way that batches take to a device.
type route int

const (
	inPlace route = iota // The workers write into the device's own memory, as a CPU's allows.
	ahead                // A batch is copied as soon as it is whole, beside the device's work.
	late                 // A batch is copied when the device is ready for it, in line with its work.
)

func (d Demand) route(to device.Info) route {
	switch {
	case to.Kind == "cpu":
		return inPlace
	case d.Prefetch.To == stages.Device:
		return ahead
	}
	return late
}

// Describe says where batches are made, and how they reach a device.
func (d Demand) Describe(to device.Info) string {
	switch route := d.route(to); {
	case route == inPlace:
		return "written in place, in the memory of " + to.Name
	case route == late:
		return "copied from pageable memory when " + to.Name + " needs them"
	case d.Prefetch.Pinned:
		return "copied ahead from pinned memory to " + to.Name
	}
	return "copied ahead from pageable memory to " + to.Name
}

// Pinned reports whether the batches are made in pinned memory.
func (d Demand) Pinned(to device.Info) bool { return d.route(to) == ahead && d.Prefetch.Pinned }

func (d Demand) deviceBytes(to device.Info) int {
	if d.route(to) == late {
		return tensor.Align(d.SlotBytes)
	}
	return d.Slots * tensor.Align(d.SlotBytes)
}

// feed is the stages.Receiver of one dataset. Its slots are made once, and serve each iterator in turn.
type feed struct {
	Demand
	unit   *unit
	copies *copier
	memory device.Span

	mu    sync.Mutex
	slots []*slot
	given int // to the current iterator
}

// copier is the stream on which batches are copied ahead. The goroutines of the input side share it.
type copier struct {
	sync.Mutex
	*lane
}

func (f *feed) NewSlot(bytes int) (stages.Slot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.given == f.Slots || bytes > tensor.Align(f.SlotBytes) {
		return nil, fmt.Errorf("the input asks for more than the %d slots of %d bytes that were planned", f.Slots, f.SlotBytes)
	}
	if f.given == len(f.slots) {
		s, err := f.makeSlot(bytes)
		if err != nil {
			return nil, err
		}
		f.slots = append(f.slots, s)
	}
	f.given++
	return f.slots[f.given-1], nil
}

func (f *feed) makeSlot(bytes int) (s *slot, err error) {
	d := f.unit.device
	s = &slot{feed: f, route: f.route(d.Info()), memory: f.memory.Slice(0, bytes)}
	if s.route != late {
		s.memory.Offset += len(f.slots) * tensor.Align(f.SlotBytes)
	}
	switch {
	case s.route == inPlace:
		s.host = s.memory.Memory.Host()[s.memory.Offset:][:bytes:bytes]
	case f.Pinned(d.Info()):
		pinned, err := d.AllocPinned(bytes)
		if err != nil {
			return nil, err
		}
		s.host = pinned.Host()
	default:
		s.host = tensor.Alloc(bytes)
	}
	if s.copied, err = d.NewEvent(); err != nil {
		return nil, err
	}
	s.read, err = d.NewEvent()
	return s, err
}

// slot holds one batch, on the host and on the device.
type slot struct {
	feed   *feed
	route  route
	host   []byte
	memory device.Span
	copied device.Event // the host's bytes have reached the device
	read   device.Event // the device is done with its own
}

func (s *slot) Reclaim() ([]byte, error) {
	if s.route == inPlace {
		return s.host, s.read.Sync()
	}
	return s.host, s.copied.Sync()
}

func (s *slot) Publish() error {
	if s.route != ahead {
		return nil
	}
	copies := s.feed.copies
	copies.Lock()
	defer copies.Unlock()
	if err := copies.Wait(s.read); err != nil {
		return err
	}
	return s.upload(copies.lane)
}

func (s *slot) upload(l *lane) error {
	if err := l.timed("copy a batch", func() error { return l.Upload(s.memory, s.host) }); err != nil {
		return err
	}
	return l.Record(s.copied)
}

// use has a lane of the first device do work on the batch once that has arrived, and then frees the slot.
func (s *slot) use(l *lane, work func(batch device.Span) error) (err error) {
	switch s.route {
	case ahead:
		err = l.Wait(s.copied)
	case late:
		err = s.upload(l)
	}
	if err != nil {
		return err
	}
	if err := work(s.memory); err != nil {
		return err
	}
	return l.Record(s.read)
}
