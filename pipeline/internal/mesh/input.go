package mesh

import (
	"fmt"
	"sync"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages"
)

// InputBuffers describes the memory in which a dataset's batches reach the first device. A slot holds one batch.
type InputBuffers struct {
	Slots, SlotBytes int
	Prefetch         stages.Prefetch
}

// transfer is the way in which batches reach a device.
type transfer int

const (
	zeroCopy   transfer = iota // The workers write into the device's own memory, as a CPU allows.
	prefetched                 // A batch is copied as soon as it is complete, while the device works on earlier ones.
	onDemand                   // A batch is copied when the device is ready for it, on the device's own stream.
)

func (b InputBuffers) transfer(to device.Info) transfer {
	switch {
	case to.Kind == "cpu":
		return zeroCopy
	case b.Prefetch.To == stages.Device:
		return prefetched
	}
	return onDemand
}

func (b InputBuffers) pinned(to device.Info) bool {
	return b.transfer(to) == prefetched && b.Prefetch.Pinned
}

func (b InputBuffers) deviceBytes(to device.Info) int {
	if b.transfer(to) == onDemand {
		return tensor.Align(b.SlotBytes)
	}
	return b.Slots * tensor.Align(b.SlotBytes)
}

// Arrival says how a dataset's batches reach the first device, and whether they are made in pinned memory.
func (m *Mesh) Arrival(dataset string) (how string, pinned bool) {
	buffers, to := m.options.Inputs[dataset], m.devices[0].device.Info()
	switch transfer := buffers.transfer(to); {
	case transfer == zeroCopy:
		return "written in place, in the memory of " + to.Name, false
	case transfer == onDemand:
		return "copied from pageable memory when " + to.Name + " needs them", false
	case buffers.pinned(to):
		return "copied ahead from pinned memory to " + to.Name, true
	}
	return "copied ahead from pageable memory to " + to.Name, false
}

// copyStream is the stream on which batches are prefetched. The goroutines of the input pipeline share it.
type copyStream struct {
	mu     sync.Mutex
	stream *timedStream
}

func (c *copyStream) do(work func(*timedStream) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return work(c.stream)
}

// batchReceiver is the stages.Receiver of one dataset. Its slots are made once, and serve each iterator in turn.
type batchReceiver struct {
	buffers InputBuffers
	device  device.Device
	copies  *copyStream
	memory  device.Span

	mu    sync.Mutex
	slots []*slot
	given int // to the current iterator
}

func (r *batchReceiver) NewSlot(bytes int) (stages.Slot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.given == r.buffers.Slots || bytes > tensor.Align(r.buffers.SlotBytes) {
		return nil, fmt.Errorf("the input asks for more than the %d slots of %d bytes that were planned", r.buffers.Slots, r.buffers.SlotBytes)
	}
	if r.given == len(r.slots) {
		s, err := r.makeSlot(bytes)
		if err != nil {
			return nil, err
		}
		r.slots = append(r.slots, s)
	}
	r.given++
	return r.slots[r.given-1], nil
}

func (r *batchReceiver) makeSlot(bytes int) (s *slot, err error) {
	info := r.device.Info()
	s = &slot{copies: r.copies, transfer: r.buffers.transfer(info), memory: r.memory.Slice(0, bytes)}
	if s.transfer != onDemand { // Batches that are copied on demand take turns in one place.
		s.memory.Offset += len(r.slots) * tensor.Align(r.buffers.SlotBytes)
	}
	switch {
	case s.transfer == zeroCopy:
		s.host = s.memory.Memory.Host()[s.memory.Offset:][:bytes:bytes]
	case r.buffers.pinned(info):
		pinned, err := r.device.AllocPinned(bytes)
		if err != nil {
			return nil, err
		}
		s.host = pinned.Host()
	default:
		s.host = tensor.Alloc(bytes)
	}
	if s.copied, err = r.device.NewEvent(); err != nil {
		return nil, err
	}
	s.read, err = r.device.NewEvent()
	return s, err
}

// slot holds one batch, on the host and on the device.
type slot struct {
	copies   *copyStream
	transfer transfer
	host     []byte
	memory   device.Span
	copied   device.Event // the host's bytes have reached the device
	read     device.Event // the device has finished reading its copy
}

func (s *slot) Reclaim() ([]byte, error) {
	if s.transfer == zeroCopy {
		return s.host, s.read.Sync()
	}
	return s.host, s.copied.Sync()
}

func (s *slot) Publish() error {
	if s.transfer != prefetched {
		return nil
	}
	return s.copies.do(func(stream *timedStream) error {
		if err := stream.Wait(s.read); err != nil {
			return err
		}
		return s.upload(stream)
	})
}

func (s *slot) upload(stream *timedStream) error {
	if err := stream.timed("copy a batch", func() error { return stream.Upload(s.memory, s.host) }); err != nil {
		return err
	}
	return stream.Record(s.copied)
}

// use queues work that reads the batch on a stream of the first device. The work waits for the batch to arrive, and
// the slot is free again once it is done.
func (s *slot) use(stream *timedStream, work func(batch device.Span) error) (err error) {
	switch s.transfer {
	case prefetched:
		err = stream.Wait(s.copied)
	case onDemand:
		err = s.upload(stream)
	}
	if err != nil {
		return err
	}
	if err := work(s.memory); err != nil {
		return err
	}
	return stream.Record(s.read)
}
