package cpu

import (
	"errors"
	"fmt"
	"sync"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/tensor"
)

// mapFrom is the size from which memory comes from the system. On the Go heap, it would let garbage grow as large
// again before a collection, and running out would end the process.
const mapFrom = 64 << 10

// heap keeps account of a device's memory.
type heap struct {
	mu         sync.Mutex
	live       map[*memory]struct{}
	used, peak int
}

type memory struct {
	heap    *heap
	data    []byte
	counted int          // bytes towards the peak
	release func() error // nil for the Go heap
}

func (h *heap) Alloc(bytes int) (device.Memory, error)       { return h.alloc(bytes, bytes) }
func (h *heap) AllocPinned(bytes int) (device.Memory, error) { return h.alloc(bytes, 0) }

func (h *heap) alloc(bytes, counted int) (device.Memory, error) {
	m := &memory{heap: h, counted: counted}
	var err error
	switch {
	case bytes < 0 || bytes > tensor.MaxBytes:
		err = errors.New("the size is out of range")
	case bytes < mapFrom:
		m.data = tensor.Alloc(bytes)
	default:
		m.data, m.release, err = mapMemory(bytes)
	}
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes of host memory: %w", bytes, err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.live == nil {
		h.live = map[*memory]struct{}{}
	}
	h.live[m] = struct{}{}
	h.used += counted
	h.peak = max(h.peak, h.used)
	return m, nil
}

func (h *heap) PeakBytes() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.peak
}

func (h *heap) freeAll() (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for m := range h.live {
		err = errors.Join(err, h.free(m))
	}
	return err
}

// free does nothing to memory that is already free. The caller holds the lock.
func (h *heap) free(m *memory) error {
	if _, ok := h.live[m]; !ok {
		return nil
	}
	delete(h.live, m)
	h.used -= m.counted
	if m.data = nil; m.release != nil {
		return m.release()
	}
	return nil
}

func (m *memory) Host() []byte { return m.data }

func (m *memory) Free() error {
	m.heap.mu.Lock()
	defer m.heap.mu.Unlock()
	return m.heap.free(m)
}
