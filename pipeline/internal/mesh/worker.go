package mesh

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// frame is the memory of one micro-batch on one device.
type frame struct {
	device.Span
	filled device.Event    // the batch has been copied in; it belongs to the device whose stream copies
	done   [2]device.Event // the device has run the pass in each direction
}

// microBatch is one batch on its way forward through the stages of one shard of a replica, and back.
type microBatch struct {
	routine  step.Routine
	at       batchPosition
	offering bool         // whether it is the replica's last of a full step
	frames   []*frame     // on each stage that it has reached
	ready    device.Event // what its next pass must wait for, or nil

	indices []int
	sink    Sink
	// Outputs reach the sink in order. These are closed when the previous batch's has, and when this one's has.
	previous, delivered chan struct{}
}

// stageWorker drives one device. It hands a micro-batch on as soon as its pass is queued: events keep the devices in order, so
// the host does not wait for them.
type stageWorker struct {
	device                      *meshDevice
	stages                      []*stageWorker // of its shard of its replica
	schedule                    schedule
	freeFrames                  chan *frame
	forwardQueue, backwardQueue chan *microBatch
}

// startWorkers starts a worker for each device, and gives those of the first stage. Closing the forwardQueue of one ends it
// and those of its later stages, once their micro-batches are done.
func (m *Mesh) startWorkers(ctx context.Context, group *errgroup.Group) (first [][]*stageWorker) {
	room := m.inFlight(0) // No later stage is handed more micro-batches than this, so that never blocks.
	for _, replica := range m.replicas {
		columns := make([][]*stageWorker, m.settings.Shards)
		for _, d := range replica {
			if d.stage == 0 {
				columns[d.shard] = make([]*stageWorker, m.settings.Stages)
			}
			w := &stageWorker{
				device: d, stages: columns[d.shard], schedule: m.scheduleOf(d.stage), freeFrames: make(chan *frame, len(d.frames)),
				forwardQueue: make(chan *microBatch, room), backwardQueue: make(chan *microBatch, room),
			}
			for _, f := range d.frames {
				w.freeFrames <- f
			}
			w.stages[d.stage] = w
		}
		var shards []*stageWorker
		for _, column := range columns {
			for _, w := range column {
				group.Go(func() error { return w.work(ctx) })
			}
			shards = append(shards, column[0])
		}
		first = append(first, shards)
	}
	return first
}

func (w *stageWorker) isLast() bool { return w.device.stage == len(w.stages)-1 }

// work follows the stage's schedule.
func (w *stageWorker) work(ctx context.Context) (err error) {
	held := 0
	for pass := range w.schedule.passes() {
		var b *microBatch
		if pass == backward {
			err, held = w.backward(ctx), held-1
		} else if b, err = receive(ctx, w.forwardQueue); b != nil {
			err, held = w.forward(ctx, b), held+1
		} else {
			break
		}
		if err != nil {
			break
		}
	}
	if err == nil && !w.isLast() {
		close(w.stages[w.device.stage+1].forwardQueue)
	}
	for ; err == nil && held > 0; held-- {
		err = w.backward(ctx)
	}
	return err
}

// pass queues one of a micro-batch's passes, with the copies from earlier stages or back to them.
func (w *stageWorker) pass(ctx context.Context, b *microBatch, way direction) error {
	d := w.device
	piece, f := b.routine[d.position], b.frames[d.stage]
	if b.ready != nil {
		if err := d.stream.Wait(b.ready); err != nil {
			return err
		}
	}
	d.offering, b.ready = b.offering, f.done[way]
	err := d.setPosition(b.at)
	if way == forward {
		err = cmp.Or(err, d.prepare(piece), w.transfer(b, piece.Pull, way))
	}
	if err == nil {
		err = d.run(ctx, [...]*program.Program{piece.Forward, piece.Backward}[way], f.Span)
	}
	if err == nil && way == backward {
		err = w.transfer(b, piece.Push, way)
	}
	return cmp.Or(err, d.stream.Record(f.done[way]))
}

func (w *stageWorker) transfer(b *microBatch, transfers []program.Transfer, way direction) error {
	for _, t := range transfers {
		to, from := w.device.find(t.Own, b.frames[w.device.stage].Span), w.stages[t.Stage].device.find(t.Twin, b.frames[t.Stage].Span)
		if way == backward {
			to, from = from, to
		}
		if err := w.device.stream.Copy(to, from); err != nil {
			return err
		}
	}
	return nil
}

// forward runs a micro-batch's forward pass, and hands it to the next stage. The last stage hands it back to itself.
func (w *stageWorker) forward(ctx context.Context, b *microBatch) error {
	d := w.device
	if len(b.frames) == d.stage {
		f, err := receive(ctx, w.freeFrames) // The schedule always leaves one free.
		if b.frames = append(b.frames, f); err != nil {
			return err
		}
	}
	if err := w.pass(ctx, b, forward); err != nil {
		return err
	}
	if !w.isLast() {
		return send(ctx, w.stages[d.stage+1].forwardQueue, b)
	}
	if b.sink != nil {
		if _, err := receive(ctx, b.previous); err != nil {
			return err
		}
		if err := d.deliver(b.routine[d.position].Forward.Outputs[0], b.frames[d.stage].Span, b.indices, b.sink); err != nil {
			return err
		}
		close(b.delivered)
	}
	return send(ctx, w.backwardQueue, b)
}

// backward runs the backward pass of the oldest micro-batch, and hands it to the previous stage.
func (w *stageWorker) backward(ctx context.Context) error {
	b, err := receive(ctx, w.backwardQueue)
	if err != nil {
		return err
	}
	if err := w.pass(ctx, b, backward); err != nil {
		return err
	}
	stage := w.device.stage
	if w.freeFrames <- b.frames[stage]; stage > 0 {
		return send(ctx, w.stages[stage-1].backwardQueue, b)
	}
	return nil
}
