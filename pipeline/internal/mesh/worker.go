package mesh

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// trip is one batch on its way through a replica's stages and back.
type trip struct {
	routine step.Routine
	at      place
	frames  []device.Span // on each stage that it has reached

	indices         []int
	sink            Sink
	turn, delivered chan struct{} // closed when the batch before this one, and this one, have gone to the sink
}

// worker drives one unit. It hands a trip on only when its device has finished with it, so no stream ever waits for
// another device's.
type worker struct {
	*unit
	replica           []*unit
	free              chan device.Span
	forward, backward chan *trip
	before, after     *worker
}

// startPipelines starts a worker for each unit, and gives the first of each replica. Closing its forward channel ends
// them all, once their trips are over.
func (m *Mesh) startPipelines(ctx context.Context, group *errgroup.Group) (firsts []*worker) {
	var workers []*worker
	for i, u := range m.units {
		room := m.window(0) // No more trips than this are under way, so handing one on never blocks.
		w := &worker{
			unit: u, replica: m.replicas[i/m.Stages], free: make(chan device.Span, len(u.frames)),
			forward: make(chan *trip, room), backward: make(chan *trip, room),
		}
		for _, frame := range u.frames {
			w.free <- frame
		}
		if u.stage == 0 {
			firsts = append(firsts, w)
		} else {
			w.before, workers[i-1].after = workers[i-1], w
		}
		workers = append(workers, w)
	}
	for _, w := range workers {
		group.Go(func() error { return w.work(ctx) })
	}
	return firsts
}

// work runs forward passes until the stage's window is full, and from then on one backward pass for each.
func (w *worker) work(ctx context.Context) error {
	held := 0
	for {
		t, err := receive(ctx, w.forward)
		if err != nil {
			return err
		}
		if t == nil {
			break
		}
		if err := w.advance(ctx, t); err != nil {
			return err
		}
		if held++; held == len(w.frames) {
			if err := w.retire(ctx); err != nil {
				return err
			}
			held--
		}
	}
	if w.after != nil {
		close(w.after.forward)
	}
	for range held {
		if err := w.retire(ctx); err != nil {
			return err
		}
	}
	return nil
}

// advance runs a trip's forward pass, and hands it to the next stage; the last hands it back to itself.
func (w *worker) advance(ctx context.Context, t *trip) error {
	if len(t.frames) == w.stage {
		t.frames = append(t.frames, <-w.free) // The window leaves one.
	}
	piece, frame := t.routine[w.stage], t.frames[w.stage]
	if err := w.prepare(piece); err != nil {
		return err
	}
	for _, transfer := range piece.Pull {
		own, twin := w.ends(t, transfer)
		if err := w.Copy(own, twin); err != nil {
			return err
		}
	}
	if err := w.announce(t.at); err != nil {
		return err
	}
	if err := w.run(ctx, piece.Forward, frame); err != nil {
		return err
	}
	if err := w.settle(); err != nil {
		return err
	}
	if w.after != nil {
		return send(ctx, w.after.forward, t)
	}
	if t.sink != nil {
		if _, err := receive(ctx, t.turn); err != nil {
			return err
		}
		if err := w.deliver(piece.Forward.Outputs[0], frame, t.indices, t.sink); err != nil {
			return err
		}
		close(t.delivered)
	}
	return send(ctx, w.backward, t)
}

// retire runs the backward pass of the oldest trip, and hands it to the stage before.
func (w *worker) retire(ctx context.Context) error {
	t, err := receive(ctx, w.backward)
	if err != nil {
		return err
	}
	piece, frame := t.routine[w.stage], t.frames[w.stage]
	if err := w.announce(t.at); err != nil {
		return err
	}
	if err := w.run(ctx, piece.Backward, frame); err != nil {
		return err
	}
	for _, transfer := range piece.Push {
		own, twin := w.ends(t, transfer)
		if err := w.Copy(twin, own); err != nil {
			return err
		}
	}
	if err := w.settle(); err != nil {
		return err
	}
	w.free <- frame
	if w.before != nil {
		return send(ctx, w.before.backward, t)
	}
	return nil
}

func (w *worker) ends(t *trip, transfer program.Transfer) (own, twin device.Span) {
	return w.find(transfer.Own, t.frames[w.stage]), w.replica[transfer.Stage].find(transfer.Twin, t.frames[transfer.Stage])
}
