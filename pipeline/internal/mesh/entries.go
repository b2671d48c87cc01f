package mesh

import (
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// Write sets an entry from its whole value, on every device that holds any of it.
func (m *Mesh) Write(e *step.Entry, data []byte) error {
	if m.leading && e.Partitioned() {
		if err := m.announce(order{Write: e.Name}); err != nil {
			return err
		}
		if _, err := m.options.World.Share(string(data)); err != nil {
			return err
		}
	}
	for shard, h := range e.Held {
		share := data
		if !e.Split.IsWhole() {
			share = make([]byte, h.Share.Bytes())
			e.Split.Runs(shard, data, share, func(inWhole, inPart []byte) { copy(inPart, inWhole) })
		}
		for _, d := range m.devices {
			if d.shard != shard || !e.On(d.stage) {
				continue
			}
			if err := d.write(e, share); err != nil {
				return err
			}
		}
	}
	return nil
}

// write takes the device's own part of its shard's share.
func (d *meshDevice) write(e *step.Entry, share []byte) error {
	h, stored := e.Held[d.shard], share
	if h.Part != nil {
		if h.Resident {
			if err := d.stream.Upload(d.entry(e), share); err != nil {
				return err
			}
		}
		stored = make([]byte, h.Part.Bytes())
		copy(stored, share[min(d.replica*len(stored), len(share)):])
	}
	if !e.Offloaded() {
		return d.stream.Upload(d.find(h.Stored(), device.Span{}), stored)
	}
	err := d.stream.finish()
	copy(d.offloaded(e), stored)
	return err
}

// Read gives the whole of an entry, as the first replica has it after all queued work. The result may be a device's own memory,
// so it holds only until the mesh is next used. See SpansRanks.
func (m *Mesh) Read(e *step.Entry) (tensor.Tensor, error) {
	if m.leading && e.Partitioned() && !e.Held[0].Resident {
		if err := m.announce(order{Read: e.Name}); err != nil {
			return tensor.Tensor{}, err
		}
	}
	if e.Split.IsWhole() {
		data, err := m.readShare(e, 0)
		return tensor.Tensor{Type: e.Type(), Data: data}, err
	}
	whole := tensor.New(e.DType, e.Shape...)
	for shard := range e.Held {
		share, err := m.readShare(e, shard)
		if err != nil {
			return whole, err
		}
		e.Split.Runs(shard, whole.Data, share, func(inWhole, inPart []byte) { copy(inWhole, inPart) })
	}
	return whole, nil
}

func (m *Mesh) readShare(e *step.Entry, shard int) ([]byte, error) {
	h, position := e.Held[shard], max(e.Stage, 0)*m.settings.Shards+shard
	switch first := m.replicas[0][position]; {
	case h.Part == nil:
		return first.readStored(e)
	case h.Resident:
		return first.fetch(first.entry(e), new([]byte))
	}
	all := tensor.Alloc(m.settings.Replicas * h.Part.Bytes())
	for _, replica := range m.replicas {
		part, err := replica[position].readStored(e)
		if err != nil {
			return nil, err
		}
		copy(all[replica[position].replica*len(part):], part)
	}
	return all[:h.Share.Bytes()], m.options.World.Gather(tensor.View[float32](all))
}

func (d *meshDevice) readStored(e *step.Entry) ([]byte, error) {
	if e.Offloaded() {
		return d.offloaded(e), d.stream.finish()
	}
	return d.fetch(d.find(e.Held[d.shard].Stored(), device.Span{}), new([]byte))
}
