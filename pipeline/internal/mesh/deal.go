package mesh

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// inLockstep reports whether the replicas exchange values during a phase's batches, so that all must run the same program.
func (m *Mesh) inLockstep(phase string) bool {
	return m.settings.Partitions() && (phase == step.Train || m.settings.Partition == step.PartitionWeights)
}

// NeedsEveryBatch reports whether a phase's batches must go on coming after their context has ended. Ranks in lockstep can stop
// only between two rounds, which they agree on.
func (m *Mesh) NeedsEveryBatch(phase string) bool {
	return m.inLockstep(phase) && m.options.World.Size > 1 && !m.leading
}

// dealer hands batches to the replicas in turn.
//
// In lockstep it does so in rounds. A round has at most one batch for each replica, all of one shape, and the other replicas
// are idle in it. A batch of another shape, such as a short last one, starts a new round.
type dealer struct {
	mesh  *Mesh
	phase *step.Phase
	first [][]*stageWorker

	shape     step.BatchShape // of the round
	routine   step.Routine
	dealt     []bool        // by replica; nil between rounds
	delivered chan struct{} // closed once the last output has reached the sink
}

// runParallel deals batches to the replicas, and counts them.
func (m *Mesh) runParallel(ctx context.Context, phase *step.Phase, number int, next Batches, sink Sink) (batches int, err error) {
	// Devices that exchange values cannot stop one by one, so they finish what they have been dealt.
	patient, working := m.inLockstep(phase.Name) || m.settings.Shards > 1 || m.programs.Buckets != nil, ctx
	if patient {
		working = context.WithoutCancel(ctx)
	}
	if m.leading && m.inLockstep(phase.Name) {
		if err := m.announce(order{Phase: phase.Name, PreviewOf: phase.PreviewOf}); err != nil {
			return 0, err
		}
	}
	var stopped error
	err = m.withWorkers(working, func(working context.Context, first [][]*stageWorker) error {
		d := &dealer{mesh: m, phase: phase, first: first, delivered: make(chan struct{})}
		close(d.delivered)
		for at := (batchPosition{step: number}); ; at.batch++ {
			batch, err := d.next(ctx, next, at)
			if batches = at.batch; batch == nil && (err == nil || patient && ctx.Err() != nil || errors.Is(err, errOtherRank)) {
				stopped = err
				return d.end(working)
			} else if err != nil {
				return err
			}
			err = d.deal(working, batch, at, sink)
			at.sample += batch.Size
			if batch.Release(); err != nil {
				return err
			}
		}
	})
	return batches, cmp.Or(err, stopped)
}

func (d *dealer) next(ctx context.Context, next Batches, at batchPosition) (*stages.Batch, error) {
	err := ctx.Err()
	if d.mesh.NeedsEveryBatch(d.phase.Name) {
		if ctx = context.WithoutCancel(ctx); at.batch%d.mesh.settings.Replicas > 0 {
			return next(ctx)
		}
		err = d.mesh.Agree(err)
	}
	if err != nil {
		return nil, err
	}
	return next(ctx)
}

func (d *dealer) deal(ctx context.Context, batch *stages.Batch, at batchPosition, sink Sink) error {
	m, replica := d.mesh, at.batch%len(d.first)
	shape, lockstep := step.BatchShape{Size: batch.Size, Length: batch.Length}, m.inLockstep(d.phase.Name)
	if d.phase.Padded != nil && m.NeedsEveryBatch(d.phase.Name) { // Only the rank that read the batch knows its length.
		length := []float64{0}
		if batch.Slot != nil {
			length[0] = float64(batch.Length)
		}
		if err := m.options.World.Sum(tensor.Of(length)); err != nil {
			return err
		}
		shape.Length = int(length[0])
	}
	if batch.Slot == nil && !lockstep { // It is another rank's.
		return nil
	}
	if d.dealt == nil || shape != d.shape {
		if err := d.startRound(ctx, shape); err != nil {
			return err
		}
	}
	if batch.Slot != nil {
		if err := d.submit(ctx, batch, at, sink, d.first[replica]); err != nil {
			return err
		}
		d.dealt[replica] = true
	}
	replicas := m.settings.Replicas
	if m.leading {
		replicas = len(d.first)
	}
	if (at.batch+1)%replicas == 0 {
		return d.endRound(ctx)
	}
	return nil
}

func (d *dealer) startRound(ctx context.Context, shape step.BatchShape) (err error) {
	if err := d.endRound(ctx); err != nil {
		return err
	}
	if d.routine, err = d.mesh.programs.Routine(d.phase, shape); err != nil {
		return err
	}
	d.shape, d.dealt = shape, make([]bool, len(d.first))
	if d.mesh.leading && d.mesh.inLockstep(d.phase.Name) {
		return d.mesh.announce(order{Round: &shape})
	}
	return nil
}

// endRound has the replicas that got no batch do their share of the others' exchanges.
func (d *dealer) endRound(ctx context.Context) error {
	dealt := d.dealt
	if d.dealt = nil; dealt == nil || d.routine[0].Idle == nil {
		return nil
	}
	idle := make(step.Routine, len(d.routine))
	for i, piece := range d.routine {
		idle[i] = piece.Idle
	}
	for replica, busy := range dealt {
		for shard := 0; !busy && shard < len(d.first[replica]); shard++ {
			w := d.first[replica][shard]
			f, err := receive(ctx, w.freeFrames) // If the worker took it, the next batch might get there first.
			if err != nil {
				return err
			}
			if err := send(ctx, w.forwardQueue, &microBatch{routine: idle, frames: []*frame{f}}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *dealer) end(ctx context.Context) error {
	if err := d.endRound(ctx); err != nil || !d.mesh.leading || !d.mesh.inLockstep(d.phase.Name) {
		return err
	}
	return d.mesh.announce(order{})
}

// submit copies a batch out of its slot into a free frame of each shard of a replica's first stage, and hands it to them.
func (d *dealer) submit(ctx context.Context, batch *stages.Batch, at batchPosition, sink Sink, shards []*stageWorker) error {
	for shard, w := range shards {
		f, err := receive(ctx, w.freeFrames)
		if err != nil {
			return err
		}
		// The device's own stream belongs to its worker, so the copy stream does this.
		err = d.mesh.copies.do(func(stream *timedStream) error {
			return batch.Slot.(*slot).use(stream, func(input device.Span) error {
				return cmp.Or(stream.Wait(f.done[backward]), stream.Copy(f.Slice(0, input.Size), input), stream.Record(f.filled))
			})
		})
		if err != nil {
			return err
		}
		b := &microBatch{routine: d.routine, at: at, offering: d.mesh.isLastOfStep(at), frames: []*frame{f}, ready: f.filled}
		if sink != nil && shard == 0 {
			b.indices, b.sink, b.previous, b.delivered = slices.Clone(batch.Indices), sink, d.delivered, make(chan struct{})
			d.delivered = b.delivered
		}
		if err := send(ctx, w.forwardQueue, b); err != nil {
			return err
		}
	}
	return nil
}
