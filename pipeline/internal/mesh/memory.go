package mesh

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// Usage is the memory of one device, in bytes.
type Usage struct {
	Device      string `json:"device"`
	Stage       int    `json:"stage"`
	Weights     int    `json:"weights"`
	Optimizer   int    `json:"optimizer"` // with the sums of gradients and metrics
	Activations int    `json:"activations"`
	Scratch     int    `json:"scratch"`
	Prefetch    int    `json:"prefetch"`
	Total       int    `json:"total"`
	Limit       int    `json:"limit"`
}

// Memory plans the memory of each device.
func (m *Mesh) Memory() []Usage {
	usages := make([]Usage, len(m.units))
	for i, u := range m.units {
		info := u.device.Info()
		usage := Usage{Device: info.Name, Stage: u.stage, Scratch: tensor.Align(u.needs.scratch), Limit: info.Memory}
		for _, e := range m.State.Entries {
			if e.Role == step.Weight && e.On(u.stage) {
				usage.Weights += tensor.Align(e.Bytes())
			}
		}
		usage.Optimizer = m.State.Bytes[u.stage] - usage.Weights
		usage.Activations = u.needs.arena + m.window(u.stage)*u.needs.frame
		if i == 0 {
			training, others := m.slotBytes()
			usage.Prefetch = training + others
		}
		usage.Total = usage.Weights + usage.Optimizer + usage.Activations + usage.Scratch + usage.Prefetch
		usages[i] = usage
	}
	return usages
}

// Fits reports whether each device has room for its share of the plan, and each card for all its logical devices.
func (m *Mesh) Fits() bool {
	return !slices.ContainsFunc(m.Memory(), func(u Usage) bool { return u.Total > u.Limit }) && m.Oversubscribed() == nil
}

// Card is a physical device, and what the logical devices on it will take.
type Card struct {
	device.Info
	Sharers int // the logical devices, those of other ranks included
	Needs   int // bytes
}

// logical is a share of a physical device.
type logical interface {
	Physical() (whole device.Info, sharers int)
}

// Oversubscribed gives a card whose logical devices together take more memory than it has, or nil. Of the devices of
// other ranks it knows only the caps, so it counts them only if they take those.
func (m *Mesh) Oversubscribed() *Card {
	needs := map[string]int{}
	for i, usage := range m.Memory() {
		share, ok := m.units[i].device.(logical)
		if !ok {
			continue
		}
		whole, sharers := share.Physical()
		if needs[whole.Name] += usage.Total; m.WholeCap {
			needs[whole.Name] = sharers * usage.Limit
		}
		if sharers > 1 && needs[whole.Name] > whole.Memory {
			return &Card{whole, sharers, needs[whole.Name]}
		}
	}
	return nil
}

// slotBytes is the memory for batches. The training set's stay in use while one of the others is read.
func (m *Mesh) slotBytes() (training, others int) {
	for name, demand := range m.Demands {
		if bytes := demand.deviceBytes(m.units[0].device.Info()); name == step.Train {
			training = bytes
		} else {
			others = max(others, bytes)
		}
	}
	return training, others
}

// Allocate takes the memory that was planned, in one piece on each device, and sets all of State but the weights.
func (m *Mesh) Allocate() error {
	for i, usage := range m.Memory() {
		u, bytes := m.units[i], usage.Total
		if m.WholeCap {
			bytes = max(bytes, usage.Limit)
		}
		memory, err := u.device.Alloc(max(bytes, 1))
		if err != nil {
			return fmt.Errorf("%s: %w; pipe plan shows what takes it, and a smaller batch needs less", usage.Device, err)
		}
		used := 0
		take := func(size int) device.Span {
			used += size
			return device.Span{Memory: memory, Offset: used - size, Size: size}
		}
		u.bindings.Regions[program.State] = take(m.State.Bytes[u.stage])
		u.bindings.Regions[program.Arena] = take(u.needs.arena)
		u.bindings.Scratch = take(usage.Scratch)
		for range m.window(u.stage) {
			u.frames = append(u.frames, take(u.needs.frame))
		}
		if i == 0 {
			training, others := m.slotBytes()
			m.makeFeeds(take(training), take(others))
		}
	}
	return m.initialize()
}

func (m *Mesh) makeFeeds(training, others device.Span) {
	for name, demand := range m.Demands {
		m.feeds[name] = &feed{Demand: demand, unit: m.units[0], copies: m.copies, memory: others}
		if name == step.Train {
			m.feeds[name].memory = training
		}
	}
}

// reserveForAnySize plans scratch for the pieces that will be loaded later, and holds their kernels to it. A shorter
// batch may get a kernel that needs more than the full one's. The limit is fixed, since what those need varies with
// the threads, and the arena with recomputing, and neither may change the choice of kernels.
func (u *unit) reserveForAnySize() {
	u.scratchLimit = min(u.scratchLimit, 16<<20)
	u.needs.scratch = max(u.needs.scratch, u.scratchLimit)
}

// prepare loads a piece that was not foreseen, such as that for the last batch after a filter. If even its leanest
// kernels do not fit in the plan, it gets more memory.
func (u *unit) prepare(piece *program.Piece) error {
	u.reserve(piece)
	if err := u.load(piece); err != nil {
		return err
	}
	if err := u.widen(&u.bindings.Regions[program.Arena], u.needs.arena); err != nil {
		return err
	}
	return u.widen(&u.bindings.Scratch, u.needs.scratch)
}

func (u *unit) widen(span *device.Span, size int) error {
	if span.Size >= size {
		return nil
	}
	memory, err := u.device.Alloc(size)
	*span = device.Span{Memory: memory, Size: size}
	return err
}

// Peak is the most memory that any device has handed out.
func (m *Mesh) Peak() (most int) {
	for _, u := range m.units {
		most = max(most, u.device.PeakBytes())
	}
	return most
}
