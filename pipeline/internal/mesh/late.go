package mesh

import (
	"cmp"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// lateRead downloads a few scalars between two steps. It has a stream of its own, so that the host can wait for the
// download without waiting for the steps that were queued after it.
type lateRead struct {
	stream       device.Stream
	ready, taken device.Event // the scalars are computed; they have left the device

	entries []*step.Entry
	start   int // of data, in State
	data    []byte
}

// RunsAhead reports whether Step returns before the device has done the step, as a single GPU allows. Only then are
// StartRead and FinishRead of use.
func (m *Mesh) RunsAhead() bool {
	return m.programs.Job.Model != nil && m.direct() && !m.settings.Offload && m.devices[0].bindings.Regions[program.State].Memory.Host() == nil
}

// StartRead queues a download of scalar entries, as the work queued so far leaves them, and does not wait for it.
// The entries should lie close together, since one copy covers them all. FinishRead must come before another call.
func (m *Mesh) StartRead(entries []*step.Entry) (err error) {
	d := m.devices[0]
	if m.late == nil {
		if m.late, err = newLateRead(d.device); err != nil {
			return err
		}
	}
	r, end := m.late, 0
	r.entries, r.start = entries, entries[0].Offset
	for _, e := range entries {
		r.start, end = min(r.start, e.Offset), max(end, e.Offset+e.Bytes())
	}
	if len(r.data) != end-r.start {
		r.data = tensor.Alloc(end - r.start)
	}
	return cmp.Or(
		d.stream.Record(r.ready), r.stream.Wait(r.ready),
		r.stream.Download(r.data, d.bindings.Regions[program.State].Slice(r.start, len(r.data))),
		r.stream.Record(r.taken), d.stream.Wait(r.taken), // The next step overwrites them.
	)
}

// FinishRead waits for the download that StartRead queued, and stores one value for each of its entries.
func (m *Mesh) FinishRead(values []float64) error {
	r := m.late
	if err := r.stream.Sync(); err != nil {
		return err
	}
	for i, e := range r.entries {
		values[i] = scalar(e, r.data[e.Offset-r.start:])
	}
	return nil
}

func newLateRead(d device.Device) (r *lateRead, err error) {
	r = new(lateRead)
	if r.stream, err = d.NewStream(); err != nil {
		return nil, err
	}
	if r.ready, err = d.NewEvent(); err != nil {
		return nil, err
	}
	if r.taken, err = d.NewEvent(); err != nil {
		return nil, err
	}
	return r, nil
}
