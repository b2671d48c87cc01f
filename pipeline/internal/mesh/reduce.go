package mesh

import (
	"context"
	"errors"
	"fmt"

	"github.com/pipe/pipe/internal/device"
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

// allReduce gives each replica the sum of all replicas' Pending entries.
func (m *Mesh) allReduce() error {
	if m.settings.Replicas == 1 {
		return nil
	}
	groups, err := m.groups()
	if err != nil {
		return err
	}
	if groups == nil {
		return m.allReduceOnHost()
	}
	for _, group := range groups {
		// Waiting first finds any device that has failed, for which the others would wait for ever. It also keeps two
		// all-reduces on one card from blocking each other.
		if len(m.devices) > 1 {
			if err := m.Wait(); err != nil {
				return err
			}
		}
		if err := group.Sum(); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mesh) link() ([]device.Group, error) {
	stages := make([][]device.Member, m.settings.Stages)
	for _, d := range m.devices {
		stages[d.stage] = append(stages[d.stage], device.Member{Stream: d.stream.Stream, Span: d.pending()})
	}
	return m.devices[0].device.(device.Linker).Link(m.options.World, stages)
}

// allReduceOnHost adds first this rank's replicas, in order, and then all ranks'.
func (m *Mesh) allReduceOnHost() error {
	for stage := range m.settings.Stages {
		if m.programs.State.Pending[stage].Size == 0 {
			continue
		}
		first := m.replicas[0][stage]
		sum, err := first.fetch(first.pending(), &first.staging)
		for _, replica := range m.replicas[1:] {
			if err == nil {
				err = replica[stage].addPendingTo(tensor.View[float32](sum))
			}
		}
		if err == nil {
			err = m.options.World.Sum(tensor.Of(tensor.View[float32](sum)))
		}
		for _, replica := range m.replicas {
			if d := replica[stage]; err == nil && (d != first || d.staging != nil) {
				err = d.stream.Upload(d.pending(), sum)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *meshDevice) addPendingTo(sum []float32) error {
	part, err := d.fetch(d.pending(), &d.staging)
	if err == nil {
		for i, value := range tensor.View[float32](part) {
			sum[i] += value
		}
	}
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
