package mesh

import (
	"github.com/pipe/pipe/internal/tensor"
)

// addReplicas gives each replica the sum of all replicas' Pending entries, added in the order of the replicas.
func (m *Mesh) addReplicas() error {
	if len(m.replicas) == 1 {
		return nil
	}
	for stage := range m.Stages {
		size := m.State.Pending[stage].Size
		if size == 0 {
			continue
		}
		sum, part := make([]float32, size/4), tensor.Alloc(size)
		for _, replica := range m.replicas {
			u := replica[stage]
			if err := u.Download(part, u.pending()); err != nil {
				return err
			}
			if err := u.Sync(); err != nil {
				return err
			}
			for i, value := range tensor.View[float32](part) {
				sum[i] += value
			}
		}
		for _, replica := range m.replicas {
			if err := replica[stage].Upload(replica[stage].pending(), tensor.Bytes(sum)); err != nil {
				return err
			}
		}
	}
	return nil
}
