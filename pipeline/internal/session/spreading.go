package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// leastSpreading gives the cheapest options that would spread State thinly enough to fit, or "". It tries those that need no
// more devices first, and counts only the tensors.
func (pl *planner) leastSpreading(datasets []string) string {
	now := pl.options
	if pl.plan.Model == nil {
		return ""
	}
	type try struct {
		text   string
		change func(*spec.DeviceOptions)
	}
	var tries []try
	for _, offload := range []bool{false, true} {
		for _, partition := range []string{now.Partition, step.PartitionOptimizer, step.PartitionWeights} {
			var texts []string
			if partition != now.Partition {
				texts = append(texts, "device.partition: "+partition)
			}
			if offload && !now.Offload {
				texts = append(texts, "device.offload: true")
			}
			if texts != nil && (partition == now.Partition || now.Mesh.Replicas > 1 && now.Partition != step.PartitionWeights) {
				tries = append(tries, try{strings.Join(texts, " and "), func(o *spec.DeviceOptions) { o.Partition, o.Offload = partition, o.Offload || offload }})
			}
		}
	}
	// Unless each has a cap, the CPU's logical devices split its memory, so that offloading and more of them gain nothing.
	if pl.devices[0].Info().Kind == devices.CPU && now.MemoryLimit == 0 {
		tries = slices.DeleteFunc(tries, func(t try) bool { return strings.Contains(t.text, "offload") })
	} else {
		for _, shards := range []int{2, 3, 4, 6, 8, 16} {
			if shards > now.Mesh.Shards {
				tries = append(tries, try{fmt.Sprint("device.mesh.shards: ", shards), func(o *spec.DeviceOptions) { o.Mesh.Shards = shards }})
			}
		}
	}
	for _, t := range tries {
		other := *pl
		t.change(&other.options)
		other.devices = slices.Repeat(pl.devices[:1], other.options.Count())
		if l, err := other.compile(pl.plan.Data, datasets); err == nil && !slices.ContainsFunc(l.mesh.Memory(), overfull) {
			return t.text
		}
	}
	return ""
}
