package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// Keeps reports whether a batch, given by its number in the pass, goes to one of this rank's replicas.
func (m *Mesh) Keeps(batch int) bool {
	return batch%m.settings.Replicas/len(m.replicas) == m.options.World.Rank
}

// errOtherRank stops the ranks that a signal has not reached yet.
var errOtherRank = fmt.Errorf("another rank was stopped: %w", context.Canceled)

// Agree takes the outcome of this rank's share of some work, and has all ranks stop if one was interrupted.
// Any other error ends this process, and so the job.
func (m *Mesh) Agree(outcome error) error {
	if outcome != nil && !errors.Is(outcome, context.Canceled) {
		return outcome
	}
	stopped, err := m.options.World.Any(outcome != nil)
	if err == nil && stopped && outcome == nil {
		return errOtherRank
	}
	return errors.Join(outcome, err)
}

// bucketsOf gives the memory of each bucket of a device's gradients.
func (m *Mesh) bucketsOf(d *meshDevice) (buckets []device.Span) {
	if m.programs.Buckets == nil {
		return nil
	}
	for _, entries := range m.programs.Buckets[d.stage] {
		first, last := d.entry(entries[0]), d.entry(entries[len(entries)-1])
		first.Size = last.Offset + tensor.Align(last.Size) - first.Offset
		buckets = append(buckets, first)
	}
	return buckets
}

// offer says that the member's next bucket is final. Its sum starts once all have said so, and nobody waits for that.
func (m member) offer() error {
	if m.linked == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.ends[m.number]
	if err := cmp.Or(e.device.stream.Record(e.ready), e.side.Wait(e.ready)); err != nil {
		return err
	}
	if e.offered++; slices.ContainsFunc(m.ends, func(e *end) bool { return e.offered == m.summed }) {
		return nil
	}
	var spans []device.Span
	for _, e := range m.ends {
		spans = append(spans, e.buckets[m.summed])
	}
	m.summed++
	return m.linked.Run(program.AllReduce, spans, spans)
}

// unsummed gives what is left of the member's Pending entries: the buckets that were not offered, and all around the buckets.
// Every rank thus makes the same sums, whichever of them it has started early.
func (m member) unsummed() []device.Span {
	e := m.ends[m.number]
	pending := e.device.extent(e.device.region.Pending)
	spans := []device.Span{pending}
	if m.linked != nil && len(e.buckets) > 0 {
		start, end := e.buckets[len(e.buckets)-1].Offset-pending.Offset, e.buckets[0].Offset+e.buckets[0].Size-pending.Offset
		spans = append(slices.Clone(e.buckets[m.summed:]), pending.Slice(0, start), pending.Slice(end, pending.Size-end))
	}
	return slices.DeleteFunc(spans, func(s device.Span) bool { return s.Size == 0 })
}

// allReduce gives each replica the sum of all replicas' Pending entries.
func (m *Mesh) allReduce(ctx context.Context) error {
	if m.settings.Replicas == 1 {
		return nil
	}
	for _, d := range m.replicas[0] {
		if err := d.groups[program.Replicas].finishSums(ctx); err != nil {
			return err
		}
	}
	return nil
}

// finishSums adds up all of a step's sums that the group has not started on.
func (g *group) finishSums(ctx context.Context) error {
	all, ctx := errgroup.WithContext(ctx)
	for number, e := range g.ends {
		with := member{g, number}
		all.Go(func() error {
			spans := with.unsummed()
			for _, span := range spans {
				if err := with.exchange(ctx, program.AllReduce, span, span); err != nil {
					return err
				}
			}
			if g.linked != nil && len(spans) == 0 { // The device has yet to wait for the buckets.
				return cmp.Or(e.side.Record(e.done), e.device.stream.Wait(e.done))
			}
			return nil
		})
	}
	err := all.Wait()
	for _, e := range g.ends {
		e.offered = 0
	}
	g.summed = 0
	return err
}

// Sum gives an entry's value over the whole mesh. The replicas hold their own shares of a Total, so for one of those
// every rank must call it.
func (m *Mesh) Sum(e *step.Entry) ([]float64, error) {
	sum, err := m.Numbers(e)
	if err != nil || e.Role != step.Total {
		return sum, err
	}
	return sum, m.options.World.Sum(tensor.Of(sum))
}
