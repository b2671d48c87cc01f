package step

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
)

// batchRoutine gives each device its optimized piece of a batch's program.
func (c *Compiled) batchRoutine(p *program.Program, phase *Phase, o passes.Options) Routine {
	return c.routine(p, phase.SlotBytes, func(own *program.Program, shard int) (_, idle *program.Program) {
		passes.Optimize(own, o)
		if c.Job.Settings.Partitions() {
			return own, c.partition(shard).Batch(own)
		}
		for stage := 0; phase.Name == Train && stage < len(c.Buckets); stage++ {
			var buckets [][]program.Value
			for _, entries := range c.Buckets[stage] {
				buckets = append(buckets, sharesOf(entries, shard))
			}
			passes.OfferBuckets(own, stage, buckets)
		}
		return own, nil
	})
}

// updateRoutine is batchRoutine for the end of a step.
func (c *Compiled) updateRoutine(p *program.Program) Routine {
	partitions := c.Job.Settings.Partitions()
	return c.routine(p, 0, func(own *program.Program, shard int) (_, idle *program.Program) {
		if partitions {
			own = c.partition(shard).Update(own)
		}
		passes.Optimize(own, passes.Options{Target: c.Job.Target})
		passes.StageOffloaded(own, func(b *program.Buffer) bool { return c.State.Find(b.Name).Offloaded() })
		if partitions {
			resident := slices.DeleteFunc(slices.Clone(c.State.Entries), func(e *Entry) bool { return !e.Partitioned() || !e.Held[shard].Resident })
			c.partition(shard).Refresh(own, sharesOf(resident, shard), c.State.owner)
		}
		return own, nil
	})
}

// routine divides a program among the shards, has each share finished, and cuts that into stages.
func (c *Compiled) routine(p *program.Program, fieldBytes int, finish func(own *program.Program, shard int) (_, idle *program.Program)) Routine {
	stages, shards := c.Job.Settings.Stages, c.Job.Settings.Shards
	routine := make(Routine, stages*shards)
	for shard := range shards {
		own := p
		if shards > 1 {
			own = passes.Distribute(p, passes.Distribution{
				Over: program.Shards, Members: shards, Member: shard, LastStage: stages - 1,
				State: func(b *program.Buffer) (*program.Buffer, program.Split) {
					e := c.State.Find(b.Name)
					return e.Held[shard].Share, e.Split
				},
			})
		}
		own, idle := finish(own, shard)
		for stage, piece := range passes.Split(own, stages, fieldBytes, c.State.owner) {
			routine[stage*shards+shard] = piece
		}
		if idle != nil {
			for stage, piece := range passes.Split(idle, stages, 0, c.State.owner) {
				routine[stage*shards+shard].Idle = piece
			}
		}
	}
	return routine
}

func (c *Compiled) partition(shard int) passes.Partition {
	return passes.Partition{Replicas: c.Job.Settings.Replicas, Part: func(b *program.Buffer) (*program.Buffer, bool) {
		h := c.State.Find(b.Name).Held[shard]
		return h.Part, h.Resident
	}}
}

func sharesOf(entries []*Entry, shard int) (shares []program.Value) {
	for _, e := range entries {
		share := e.Held[shard].Share
		shares = append(shares, program.Value{Buffer: share, Shape: []int{share.Len}})
	}
	return shares
}

// BucketBytes is the least size of the gradients whose sum over the replicas starts together. Tests lower it.
var BucketBytes = 16 << 20

// buckets groups each stage's gradients, from the last layer's back, as DistributedDataParallel does. What is left over at the
// start is in no bucket. Only GPUs have any, since a CPU has no idle cores on which a sum could run beside the backward pass.
func (c *Compiled) buckets(gradients []*Entry) [][][]*Entry {
	s := c.Job.Settings
	if s.Replicas == 1 || s.Partitions() || !c.Job.Target.MemoryBound {
		return nil
	}
	buckets, filling, bytes := make([][][]*Entry, s.Stages), make([][]*Entry, s.Stages), make([]int, s.Stages)
	for _, e := range slices.Backward(gradients) {
		filling[e.Stage] = slices.Insert(filling[e.Stage], 0, e)
		if bytes[e.Stage] += e.Held[0].Share.Bytes(); bytes[e.Stage] >= BucketBytes {
			buckets[e.Stage] = append(buckets[e.Stage], filling[e.Stage])
			filling[e.Stage], bytes[e.Stage] = nil, 0
		}
	}
	return buckets
}
