package mesh

import (
	"cmp"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// Reset puts State back as it was after Allocate.
func (m *Mesh) Reset() error {
	for _, d := range m.devices {
		if err := cmp.Or(d.stream.Fill(d.bindings.Regions[program.State], 0), d.stream.finish()); err != nil {
			return err
		}
		clear(d.host)
	}
	return m.initialize()
}

func (m *Mesh) initialize() error {
	for _, e := range m.programs.State.Entries {
		if e.Initial != nil {
			if err := m.Write(e, tensor.Bytes(e.Initial)); err != nil {
				return err
			}
		}
	}
	return nil
}

// SetScalings gives the devices the factors of the scalings that a dataset leaves to them. It must have been measured.
func (m *Mesh) SetScalings(fields []stages.Field) error {
	for _, field := range fields {
		for _, scaling := range field.Scalings {
			scales, offsets := scaling.Factors()
			scalesName, offsetsName := step.ScalingEntries(scaling.Name)
			err := cmp.Or(m.Write(m.programs.State.Find(scalesName), tensor.Bytes(scales)), m.Write(m.programs.State.Find(offsetsName), tensor.Bytes(offsets)))
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Zero clears entries on every device that holds them.
func (m *Mesh) Zero(entries ...*step.Entry) error {
	for _, e := range entries {
		for _, d := range m.devices {
			if !e.On(d.stage) {
				continue
			}
			if err := d.stream.Fill(d.entry(e), 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// Numbers gives a copy of an entry as float64. It adds up the shares that this rank's replicas hold of a Total.
func (m *Mesh) Numbers(e *step.Entry) ([]float64, error) {
	replicas, numbers := m.replicas[:1], make([]float64, e.Len)
	if e.Role == step.Total {
		replicas = m.replicas
	}
	for _, replica := range replicas {
		t, err := replica[e.Stage*m.settings.Shards].read(e)
		if err != nil {
			return nil, err
		}
		for i, value := range tensor.View[float64](t.As(tensor.Float64).Data) {
			numbers[i] += value
		}
	}
	return numbers, nil
}

// Number gives the Float32 or Float64 scalar of a name, or 0 if the job has none. It allocates nothing.
func (m *Mesh) Number(name string) (float64, error) {
	e := m.programs.State.Find(name)
	if e == nil {
		return 0, nil
	}
	d := m.replicas[0][e.Stage*m.settings.Shards]
	data, err := d.fetch(d.entry(e), &d.staging)
	if err != nil {
		return 0, err
	}
	return scalar(e, data), nil
}

// scalar decodes a Float32 or Float64 entry.
func scalar(e *step.Entry, data []byte) float64 {
	if e.DType == tensor.Float32 {
		return float64(tensor.View[float32](data)[0])
	}
	return tensor.View[float64](data)[0]
}
