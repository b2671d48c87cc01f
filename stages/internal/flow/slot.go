package flow

import (
	"fmt"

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
	Length  int // that the batch is padded to, or 0
	Fields  []tensor.Tensor
	Indices []int // the samples' indices in the source
	Slot    Slot

	job *batchJob
}

// Release lets the batch's memory be filled again, as soon as its slot can be reclaimed.
// It does nothing for a Batch that no iterator made.
func (b *Batch) Release() {
	if b.job != nil {
		b.job.producer.release(b.job)
	}
}

// batchJob builds one Batch. It is then reused, with its slot, for later ones.
type batchJob struct {
	job      job
	batch    Batch
	producer *producer
	element  [1]element
	samples  []element
	fields   []tensor.Tensor
	slot     Slot            // for a batch
	memory   []byte          // the slot's
	buffers  []sample.Buffer // for a single sample
	err      error
	done     chan struct{}
}

func (p *producer) newJob() (j *batchJob, err error) {
	j = &batchJob{producer: p, fields: make([]tensor.Tensor, len(p.fields)), done: make(chan struct{}, 1)}
	j.job.finish = j.publish
	if p.run.plan.batchSize == 0 {
		j.job.do, j.buffers = j.buildSingle, make([]sample.Buffer, len(p.fields))
		return j, nil
	}
	j.job.do, j.job.paired = j.buildIntoBatch, p.run.plan.inPairs
	j.slot, err = p.receiver.NewSlot(p.slotBytes)
	return j, err
}

// accept starts the Batch for an element, with its Size and Indices but no fields yet.
func (j *batchJob) accept(e element) {
	j.element[0] = e
	j.samples = samples(j.element[:], 0)
	j.batch = Batch{Size: len(j.samples), Indices: j.batch.Indices[:0], job: j}
	for _, s := range j.samples {
		j.batch.Indices = append(j.batch.Indices, s.index)
	}
}

// reclaim waits until the job's slot is free.
func (j *batchJob) reclaim() (err error) {
	if j.batch.Fields, j.batch.Slot = j.fields, j.slot; j.slot == nil {
		return nil
	}
	if j.memory, err = j.slot.Reclaim(); err == nil && len(j.memory) < j.producer.slotBytes {
		return fmt.Errorf("a slot has %d bytes, but a batch needs %d", len(j.memory), j.producer.slotBytes)
	}
	return err
}

// buildIntoBatch writes a sample straight into the slot, but for the fields whose place depends on the padded length.
func (j *batchJob) buildIntoBatch(b *sampleBuilder, i int) error {
	if j.job.paired {
		i = pairedRow(i, len(j.samples))
	}
	fields := j.producer.fields
	for field, f := range fields {
		if f.Type.Shape.Known() {
			b.out[field].Place(f.row(j.memory, i))
		}
	}
	if err := b.build(j.samples[i], b.out); err != nil {
		return err
	}
	layout, err := j.layoutOf(b.out, i)
	if err != nil {
		return err
	}
	for field, f := range layout.fields {
		if !fields[field].Type.Shape.Known() {
			copy(f.row(j.memory, i), b.out[field].Data)
		}
	}
	if i == 0 {
		j.layOut(layout)
	}
	return nil
}

// layoutOf finds the layout that sample i fits. All samples of a batch have been padded to the same one.
func (j *batchJob) layoutOf(values []sample.Buffer, i int) (*batchLayout, error) {
	layouts, plan := j.producer.layouts, j.producer.run.plan
	field := 0
	for l := range layouts {
		misfit := layouts[l].misfit(values)
		if misfit < 0 {
			return &layouts[l], nil
		}
		field = max(field, misfit)
	}
	// A source of many files infers a field's size from only some of them, so this sample's may differ.
	f := j.producer.fields[field]
	return nil, fmt.Errorf("data.%s: batch: field %q of sample %s is %v, but the others are %v; add a resize or a crop_or_pad",
		plan.Name, f.Name, plan.SampleName(j.samples[i].index), values[field].Type, f.Type)
}

// layOut gives the Batch its fields.
func (j *batchJob) layOut(l *batchLayout) {
	j.batch.Length = l.length
	for i, f := range l.fields {
		t := l.full[i]
		if t.Shape[0] != j.batch.Size {
			t = stacked(j.batch.Size, f.Type)
		}
		j.fields[i] = tensor.Tensor{Type: t, Data: j.memory[f.Offset:][:t.Bytes()]}
	}
}

func (j *batchJob) buildSingle(b *sampleBuilder, _ int) error {
	err := b.build(j.samples[0], j.buffers)
	for i := range j.buffers {
		j.fields[i] = j.buffers[i].Tensor
	}
	return err
}

func (j *batchJob) publish() {
	err := j.job.firstError()
	if err == nil && j.slot != nil {
		j.producer.publishing.Lock()
		err = j.slot.Publish()
		j.producer.publishing.Unlock()
	}
	j.end(err)
}

func (j *batchJob) end(err error) {
	j.element[0].release()
	j.err = err
	j.producer.run.count(bufferDepth, 1)
	j.done <- struct{}{}
}
