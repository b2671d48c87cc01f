package flow

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Receiver provides the memory that batches are written into.
type Receiver interface {
	NewSlot(bytes int) (Slot, error)
}

// Slot holds one batch after another. No two Publish calls of an iterator overlap, but they may come out of order.
type Slot interface {
	// Reclaim waits until the device has read the slot's last batch, and gives the host bytes to fill.
	Reclaim() ([]byte, error)
	// Publish says that they are filled.
	Publish() error
}

type hostReceiver struct{}

func (hostReceiver) NewSlot(bytes int) (Slot, error) { return &hostSlot{tensor.Alloc(bytes)}, nil }

type hostSlot struct{ memory []byte }

func (s *hostSlot) Reclaim() ([]byte, error) { return s.memory, nil }
func (*hostSlot) Publish() error             { return nil }

// Batch is one element of a dataset. Without a batch stage it is a single sample, which has no batch axis and no slot.
// It is valid until Release, or the iterator's next call of Next.
type Batch struct {
	Size    int
	Fields  []tensor.Tensor
	Indices []int // of its samples, in the source
	Slot    Slot

	order *order
}

// Release lets the batch's memory be filled again, as soon as its slot can be reclaimed.
// It does nothing for a Batch that no iterator made.
func (b *Batch) Release() {
	if b.order != nil {
		b.order.feeder.release(b.order)
	}
}

// order is the making of one Batch, and is used again for later ones.
type order struct {
	job
	batch   Batch
	feeder  *feeder
	element [1]element
	samples []element
	fields  []tensor.Tensor
	slot    Slot            // for a batch
	buffers []sample.Buffer // for a single sample
	err     error
	done    chan struct{}
}

func (f *feeder) newOrder() (o *order, err error) {
	o = &order{feeder: f, fields: make([]tensor.Tensor, len(f.fields)), done: make(chan struct{}, 1)}
	o.finish = o.publish
	if f.run.plan.batchSize == 0 {
		o.do, o.buffers = o.makeSample, make([]sample.Buffer, len(f.fields))
		return o, nil
	}
	o.do = o.makeMember
	o.slot, err = f.receiver.NewSlot(f.slotBytes)
	return o, err
}

// accept starts a Batch that says which samples an element holds, and no more.
func (o *order) accept(e element) {
	o.element[0] = e
	o.samples = samples(o.element[:], 0)
	o.batch = Batch{Size: len(o.samples), Indices: o.batch.Indices[:0], order: o}
	for _, s := range o.samples {
		o.batch.Indices = append(o.batch.Indices, s.index)
	}
}

// layOut gives the Batch its fields, once its slot is free.
func (o *order) layOut() error {
	if o.batch.Fields, o.batch.Slot = o.fields, o.slot; o.slot == nil {
		return nil
	}
	memory, err := o.slot.Reclaim()
	if err != nil {
		return err
	}
	if len(memory) < o.feeder.slotBytes {
		return fmt.Errorf("a slot has %d bytes, but a batch needs %d", len(memory), o.feeder.slotBytes)
	}
	for i, f := range o.feeder.fields {
		t := &o.fields[i]
		if t.Shape == nil || t.Shape[0] != o.batch.Size {
			t.Type = tensor.Type{DType: f.Type.DType, Shape: slices.Concat([]int{o.batch.Size}, f.Type.Shape)}
		}
		t.Data = memory[f.Offset:][:t.Bytes()]
	}
	return nil
}

func (o *order) makeMember(m *maker, i int) error {
	for j := range m.out {
		m.out[j].Place(o.fields[j].Row(i).Data)
	}
	if err := m.make(o.samples[i], m.out); err != nil {
		return err
	}
	// A source of many files promises a size after looking at only some of them.
	for j, f := range o.feeder.fields {
		if got, plan := m.out[j].Type, m.run.plan; !got.Equal(f.Type) {
			return fmt.Errorf("data.%s: batch: field %q of sample %s is %v, but the others are %v; add a resize or a crop_or_pad",
				plan.Name, f.Name, plan.SampleName(o.samples[i].index), got, f.Type)
		}
	}
	return nil
}

func (o *order) makeSample(m *maker, _ int) error {
	err := m.make(o.samples[0], o.buffers)
	for i := range o.buffers {
		o.fields[i] = o.buffers[i].Tensor
	}
	return err
}

func (o *order) publish() {
	err := o.firstError()
	if err == nil && o.slot != nil {
		o.feeder.publishing.Lock()
		err = o.slot.Publish()
		o.feeder.publishing.Unlock()
	}
	o.end(err)
}

func (o *order) end(err error) {
	o.element[0].release()
	o.err = err
	o.done <- struct{}{}
}
