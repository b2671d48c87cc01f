package mesh

import (
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// Reset puts State back as it was after Allocate.
func (m *Mesh) Reset() error {
	for _, u := range m.units {
		if err := u.Fill(u.bindings.Regions[program.State], 0); err != nil {
			return err
		}
	}
	return m.initialize()
}

func (m *Mesh) initialize() error {
	for _, e := range m.State.Entries {
		if e.Initial != nil {
			if err := m.Write(e, tensor.Bytes(e.Initial)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Write sets an entry on every device that holds it.
func (m *Mesh) Write(e *step.Entry, data []byte) error {
	for _, u := range m.units {
		if e.On(u.stage) {
			if err := u.Upload(u.entry(e), data); err != nil {
				return err
			}
		}
	}
	return nil
}

// Zero clears entries on every device that holds them.
func (m *Mesh) Zero(entries ...*step.Entry) error {
	for _, e := range entries {
		for _, replica := range m.replicas {
			u := replica[e.Stage]
			if err := u.Fill(u.entry(e), 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// Read gives an entry as it is after all queued work. The replicas agree on every entry but a Total, which Read adds
// up. The result may be the device's own memory, so it holds only until the mesh is next used.
func (m *Mesh) Read(e *step.Entry) (tensor.Tensor, error) {
	first, err := m.replicas[0][e.Stage].read(e)
	if err != nil || e.Role != step.Total {
		return first, err
	}
	sum := first.Clone()
	totals := tensor.View[float64](sum.Data)
	for _, replica := range m.replicas[1:] {
		part, err := replica[e.Stage].read(e)
		if err != nil {
			return sum, err
		}
		for i, value := range tensor.View[float64](part.Data) {
			totals[i] += value
		}
	}
	return sum, nil
}

func (u *unit) read(e *step.Entry) (tensor.Tensor, error) {
	span := u.entry(e)
	if host := span.Memory.Host(); host != nil {
		return tensor.Tensor{Type: e.Type(), Data: host[span.Offset:][:span.Size]}, u.Sync()
	}
	t := tensor.New(e.DType, e.Shape...)
	if err := u.Download(t.Data, span); err != nil {
		return t, err
	}
	return t, u.Sync()
}

// Numbers is Read, as float64.
func (m *Mesh) Numbers(e *step.Entry) ([]float64, error) {
	t, err := m.Read(e)
	if err != nil {
		return nil, err
	}
	return tensor.View[float64](t.As(tensor.Float64).Data), nil
}

// Number gives the scalar of a name, or 0 if the job has none.
func (m *Mesh) Number(name string) (float64, error) {
	e := m.State.Find(name)
	if e == nil {
		return 0, nil
	}
	numbers, err := m.Numbers(e)
	if err != nil {
		return 0, err
	}
	return numbers[0], nil
}
