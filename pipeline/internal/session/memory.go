package session

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

func overfull(u mesh.Usage) bool { return u.Total > u.Limit }

// oversubscription explains that logical devices together take more than their card has, or gives "".
func (pl *planner) oversubscription(m *mesh.Mesh) string {
	card := m.Oversubscribed()
	switch {
	case card == nil:
		return ""
	case pl.options.MemoryGrowth:
		return fmt.Sprintf("the logical devices together need %v of %s, which has %v; use a smaller batch, or fewer of them",
			size(card.Needs), card.Name, size(card.Memory))
	}
	return fmt.Sprintf("with memory_growth: false, %d logical devices take %v of %s, which has %v; set device.memory_limit to %v or less, or remove memory_growth",
		card.Sharers, size(card.Needs), card.Name, size(card.Memory), size(card.Memory*9/10/card.Sharers>>20<<20))
}

// shortfall explains why a mesh does not fit.
func (pl *planner) shortfall(l *layout, datasets []string) error {
	usages, first := l.mesh.Memory(), l.programs.Phases[0].Name
	if why := pl.oversubscription(l.mesh); why != "" && (!pl.options.MemoryGrowth || !slices.ContainsFunc(usages, overfull)) {
		return errors.New("the run does not fit: " + why)
	}
	u := usages[slices.IndexFunc(usages, overfull)]
	var remedies []string
	if size := pl.maxBatchSize(first, datasets); size > 0 {
		remedies = append(remedies, fmt.Sprintf("batches of at most %d (train.accumulate keeps the step's size)", size))
	}
	if least := pl.leastSpreading(datasets); least != "" {
		remedies = append(remedies, least+", with which it would fit")
	}
	if pl.plan.Tile() != nil {
		remedies = append(remedies, "a smaller predict.tile")
	}
	if u.Prefetch > u.Total/10 {
		remedies = append(remedies, "a smaller prefetch buffer")
	}
	if pl.plan.Model != nil {
		if !pl.options.Recompute && u.Activations > u.Total/3 && first == step.Train {
			remedies = append(remedies, "device.recompute: true")
		}
		if pl.options.Half() == tensor.Invalid && u.Activations > u.Total/3 {
			remedies = append(remedies, "device.precision: bfloat16")
		}
		// The CPU's logical devices split its memory, unless each has a cap, so more of them have no more.
		switch shares := pl.devices[0].Info().Kind == devices.CPU && pl.options.MemoryLimit == 0; {
		case shares && pl.options.Count() > 1:
			remedies = append(remedies, "a smaller device.mesh, whose devices share the CPU's memory")
		case !shares && pl.options.Mesh.Stages < len(pl.plan.Model.Layers):
			remedies = append(remedies, "more stages in device.mesh")
		}
	}
	if pl.options.MemoryLimit > 0 {
		remedies = append(remedies, "a higher device.memory_limit")
	}
	return fmt.Errorf("the run does not fit on %s: it needs %v, which is %v more than the %v that it may use; try %s",
		u.Device, size(u.Total), size(u.Total-u.Limit), size(u.Limit), strings.Join(append(remedies, "smaller samples"), ", or "))
}

func size(bytes int) schema.Bytes { return schema.Bytes(bytes) }

// maxBatchSize finds the largest batch of the first dataset that fits. Any other whose batches are as large grows and
// shrinks with it, as when they share a variable; the rest stay as they are.
func (pl *planner) maxBatchSize(first string, datasets []string) int {
	written := pl.plan.Data[first].BatchSize()
	if written == 0 || first == step.Predict && pl.plan.Tile() != nil {
		return 0
	}
	measure := func(size int, layOut func(map[string]*stages.Dataset, []string) (*layout, error)) (share float64, fits bool) {
		resized := maps.Clone(pl.plan.Data)
		for name, data := range resized {
			if data.BatchSize() == written {
				resized[name] = data.WithBatchSize(size)
			}
		}
		l, err := layOut(resized, datasets)
		if err != nil {
			return math.Inf(1), false
		}
		for _, u := range l.mesh.Memory() {
			share = max(share, float64(u.Total)/float64(u.Limit))
		}
		return share, l.mesh.Fits()
	}
	// Choosing kernels is slow, so the first search counts only the tensors. The kernels' scratch lowers its result a little.
	bound := largestThatFits(written, func(size int) (float64, bool) { return measure(size, pl.compile) })
	return bound - exponentialSearch(bound, func(less int) bool { _, fits := measure(bound-less, pl.load); return fits })
}

// largestThatFits searches for the largest size that fits, from a first guess. The share of the memory that a size takes
// is nearly linear in it, so the line through the last two tries mostly finds the answer at once.
func largestThatFits(size int, measure func(size int) (share float64, fits bool)) int {
	const most, byLine = 1 << 24, 8
	fitting, tooLarge := 0, most+1
	lastSize, lastShare := 0, 0.0
	for try := 0; tooLarge-fitting > 1; try++ {
		size = min(max(size, fitting+1), tooLarge-1)
		share, fits := measure(size)
		if fits {
			fitting = size
		} else {
			tooLarge = size
		}
		next := float64(size) + (1-share)*float64(size-lastSize)/(share-lastShare)
		if try >= byLine || !(next >= float64(fitting) && next <= 2*most) {
			next = math.Sqrt(float64(max(fitting, 1)) * float64(tooLarge))
		}
		lastSize, lastShare, size = size, share, int(next)
	}
	return fitting
}

// exponentialSearch gives the first number below limit for which f is true, or limit. Its cost grows with the answer's logarithm.
func exponentialSearch(limit int, f func(int) bool) int {
	low, high := 0, 0
	for high < limit && !f(high) {
		low, high = high+1, min(2*high+1, limit)
	}
	return low + sort.Search(high-low, func(i int) bool { return f(low + i) })
}
