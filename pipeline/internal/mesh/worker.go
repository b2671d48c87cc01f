package mesh

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// microBatch is one batch on its way forward through a replica's stages, and back.
type microBatch struct {
	routine step.Routine
	at      batchPosition
	frames  []device.Span // on each stage that it has reached

	indices []int
	sink    Sink
	// Outputs reach the sink in order. These are closed when the previous batch's has, and when this one's has.
	previous, delivered chan struct{}
}

// stageWorker drives one device. It hands a micro-batch on only when the device has finished with it, so no stream ever
// waits for another device's.
type stageWorker struct {
	device                      *meshDevice
	replica                     []*meshDevice
	freeFrames                  chan device.Span
	forwardQueue, backwardQueue chan *microBatch
	previous, next              *stageWorker
}

// startWorkers starts a worker for each device, and gives the first of each replica. Closing that one's forwardQueue
// ends all of the replica's workers, once their micro-batches are done.
func (m *Mesh) startWorkers(ctx context.Context, group *errgroup.Group) (firstStages []*stageWorker) {
	room := m.inFlight(0) // No replica has more micro-batches than this, so handing one on never blocks.
	for _, replica := range m.replicas {
		workers := make([]*stageWorker, len(replica))
		for stage, d := range replica {
			w := &stageWorker{
				device: d, replica: replica, freeFrames: make(chan device.Span, len(d.frames)),
				forwardQueue: make(chan *microBatch, room), backwardQueue: make(chan *microBatch, room),
			}
			for _, frame := range d.frames {
				w.freeFrames <- frame
			}
			if workers[stage] = w; stage > 0 {
				w.previous, workers[stage-1].next = workers[stage-1], w
			}
		}
		for _, w := range workers {
			group.Go(func() error { return w.work(ctx) })
		}
		firstStages = append(firstStages, workers[0])
	}
	return firstStages
}

// work runs forward passes until every frame is in use, and from then on one backward pass for each forward pass.
func (w *stageWorker) work(ctx context.Context) error {
	held := 0
	for {
		b, err := receive(ctx, w.forwardQueue)
		if err != nil {
			return err
		}
		if b == nil {
			break
		}
		if err := w.forward(ctx, b); err != nil {
			return err
		}
		if held++; held == len(w.device.frames) {
			if err := w.backward(ctx); err != nil {
				return err
			}
			held--
		}
	}
	if w.next != nil {
		close(w.next.forwardQueue)
	}
	for range held {
		if err := w.backward(ctx); err != nil {
			return err
		}
	}
	return nil
}

// forward runs a micro-batch's forward pass, and hands it to the next stage. The last stage hands it back to itself.
func (w *stageWorker) forward(ctx context.Context, b *microBatch) error {
	d := w.device
	if len(b.frames) == d.stage {
		b.frames = append(b.frames, <-w.freeFrames) // work always leaves one free.
	}
	piece, frame := b.routine[d.stage], b.frames[d.stage]
	if err := d.prepare(piece); err != nil {
		return err
	}
	for _, transfer := range piece.Pull {
		own, earlier := w.ends(b, transfer)
		if err := d.stream.Copy(own, earlier); err != nil {
			return err
		}
	}
	if err := d.setPosition(b.at); err != nil {
		return err
	}
	if err := d.run(ctx, piece.Forward, frame); err != nil {
		return err
	}
	if err := d.stream.finish(); err != nil {
		return err
	}
	if w.next != nil {
		return send(ctx, w.next.forwardQueue, b)
	}
	if b.sink != nil {
		if _, err := receive(ctx, b.previous); err != nil {
			return err
		}
		if err := d.deliver(piece.Forward.Outputs[0], frame, b.indices, b.sink); err != nil {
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
	d := w.device
	piece, frame := b.routine[d.stage], b.frames[d.stage]
	if err := d.setPosition(b.at); err != nil {
		return err
	}
	if err := d.run(ctx, piece.Backward, frame); err != nil {
		return err
	}
	for _, transfer := range piece.Push {
		own, earlier := w.ends(b, transfer)
		if err := d.stream.Copy(earlier, own); err != nil {
			return err
		}
	}
	if err := d.stream.finish(); err != nil {
		return err
	}
	w.freeFrames <- frame
	if w.previous != nil {
		return send(ctx, w.previous.backwardQueue, b)
	}
	return nil
}

// ends gives the memory on this stage and on the earlier one that a transfer copies between.
func (w *stageWorker) ends(b *microBatch, transfer program.Transfer) (own, earlier device.Span) {
	return w.device.find(transfer.Own, b.frames[w.device.stage]), w.replica[transfer.Stage].find(transfer.Twin, b.frames[transfer.Stage])
}
