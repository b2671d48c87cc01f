package infer

import (
	"cmp"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline/internal/spec"
)

// openDevice opens one device of the kind that the run and the options ask for, whatever mesh the run was trained on.
func (m *Model) openDevice(o spec.Options) (devices.Set, error) {
	kind, _ := devices.Choose(m.Spec.Device.Asked(o), o.Libraries)
	options := m.Spec.Device.For(kind)
	return devices.Open(devices.Config{
		Kind: kind, Count: 1, Index: options.Index, Threads: int(options.Threads), Deterministic: true,
		Libraries: o.Libraries, Logger: cmp.Or(o.Logger, hclog.NewNullLogger()),
	})
}
