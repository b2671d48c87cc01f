package cuda

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/internal/device"
)

// memory is on the card, or is pinned on the host. The driver refuses to allocate nothing, so it may be neither.
type memory struct {
	gpu     *gpu
	address uintptr
	size    int
	pinned  []byte
}

func (d *gpu) Alloc(bytes int) (device.Memory, error) {
	if err := d.ready(); err != nil {
		return nil, err
	}
	m := &memory{gpu: d, size: bytes}
	if err := d.change(m.alloc); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *memory) alloc() (err error) {
	d := m.gpu
	if m.size == 0 {
		return nil
	}
	if m.address, err = d.driver.Alloc(m.size); err != nil {
		return d.explainFull(err, m.size)
	}
	d.memories[m] = struct{}{}
	d.held += m.size
	d.peak = max(d.peak, d.held)
	if err := cmp.Or(d.driver.Zero(d.setup, m.address, m.size), d.driver.SyncStream(d.setup)); err != nil {
		return cmp.Or(err, m.free())
	}
	return nil
}

// explainFull adds the figures to an error of a full card.
func (d *gpu) explainFull(err error, bytes int) error {
	if failure, ok := errors.AsType[*driver.Error](err); !ok || !failure.OutOfMemory() {
		return err
	}
	free, infoErr := d.driver.FreeBytes()
	if infoErr != nil {
		return err
	}
	const mebibyte = 1 << 20
	return fmt.Errorf("cuda:%d is out of memory: %.1f MiB are wanted, and %.1f of %.1f MiB are free: %w",
		d.index, float64(bytes)/mebibyte, float64(free)/mebibyte, float64(d.cards[d.index].Memory)/mebibyte, err)
}

func (d *gpu) AllocPinned(bytes int) (device.Memory, error) {
	m := &memory{gpu: d, pinned: []byte{}}
	if bytes == 0 {
		return m, nil
	}
	err := d.change(func() (err error) {
		if m.pinned, err = d.driver.AllocPinned(bytes); err == nil {
			d.memories[m] = struct{}{}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot pin %d bytes of host memory, which pinned: false would avoid: %w", bytes, err)
	}
	clear(m.pinned)
	return m, nil
}

func (d *gpu) PeakBytes() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.peak
}

func (m *memory) Host() []byte { return m.pinned }

func (m *memory) Free() error {
	if m.gpu.closed.Load() {
		return nil
	}
	return m.gpu.change(m.free)
}

func (m *memory) free() error {
	d := m.gpu
	if _, live := d.memories[m]; !live {
		return nil
	}
	delete(d.memories, m)
	was := *m
	m.address, m.size, m.pinned = 0, 0, nil
	if was.pinned != nil {
		return d.driver.FreePinned(was.pinned)
	}
	d.held -= was.size
	return cmp.Or(d.dropGraphs(m), d.driver.Free(was.address))
}

// locate gives the address of a span that must have at least size bytes.
func locate(s device.Span, size int) (uintptr, error) {
	if size == 0 {
		return 0, nil
	}
	m, ok := s.Memory.(*memory)
	switch {
	case s.Size < size:
		return 0, fmt.Errorf("a span has %d bytes where %d are needed", s.Size, size)
	case !ok || m.address == 0:
		return 0, errors.New("a span is not in live memory of a CUDA device")
	case s.Offset < 0 || s.Offset+s.Size > m.size:
		return 0, fmt.Errorf("a span of %d bytes at %d is outside its memory of %d", s.Size, s.Offset, m.size)
	}
	return m.address + uintptr(s.Offset), nil
}
