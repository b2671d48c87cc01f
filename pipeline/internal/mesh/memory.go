package mesh

import (
	"cmp"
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
	Card        string `json:"card"` // the physical device that it is, or is a share of
	Replica     int    `json:"replica"`
	Stage       int    `json:"stage"`
	Shard       int    `json:"shard"`
	Weights     int    `json:"weights"`
	Optimizer   int    `json:"optimizer"` // with the sums of gradients and metrics
	Activations int    `json:"activations"`
	Scratch     int    `json:"scratch"`
	Prefetch    int    `json:"prefetch"`
	Total       int    `json:"total"`
	Limit       int    `json:"limit"`
	Offloaded   int    `json:"offloaded"` // to the host, and so not in the total
}

// Memory plans the memory of each device.
func (m *Mesh) Memory() []Usage {
	usages := make([]Usage, len(m.devices))
	for i, d := range m.devices {
		info := d.device.Info()
		usage := Usage{
			Device: info.Name, Card: info.Name, Replica: d.replica, Stage: d.stage, Shard: d.shard, Limit: info.Memory, Offloaded: d.region.HostBytes,
			Weights: d.region.WeightBytes, Optimizer: d.region.Bytes - d.region.WeightBytes, Scratch: tensor.Align(d.needs.scratch),
		}
		if share, ok := d.device.(logical); ok {
			whole, _ := share.Physical()
			usage.Card = whole.Name
		}
		usage.Activations = d.needs.arena + m.inFlight(d.stage)*d.needs.frame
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
	Name    string
	Memory  int // bytes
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
	cards := map[string]*Card{}
	var full *Card
	for i, usage := range m.Memory() {
		share, ok := m.devices[i].device.(logical)
		if !ok {
			continue
		}
		whole, sharers := share.Physical()
		if cards[whole.Name] == nil {
			cards[whole.Name] = &Card{Name: whole.Name, Memory: whole.Memory, Sharers: sharers}
		}
		card := cards[whole.Name]
		if card.Needs += usage.Total; m.options.Preallocate {
			card.Needs = sharers * usage.Limit
		}
		if sharers > 1 && card.Needs > card.Memory {
			full = cmp.Or(full, card)
		}
	}
	return full
}

// slotBytes is the memory for batches. The training set keeps its own while another dataset is read, and the others share.
func (m *Mesh) slotBytes() (training, others int) {
	for name, buffers := range m.options.Inputs {
		if bytes := buffers.deviceBytes(m.devices[0].device.Info()); name == step.Train {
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
		d, bytes := m.devices[i], usage.Total
		if m.options.Preallocate {
			bytes = max(bytes, usage.Limit)
		}
		memory, err := d.device.Alloc(max(bytes, 1))
		if err != nil {
			return fmt.Errorf("%s: %w; pipe plan shows what takes it, and a smaller batch needs less", usage.Device, err)
		}
		used := 0
		take := func(size int) device.Span {
			used += size
			return device.Span{Memory: memory, Offset: used - size, Size: size}
		}
		d.bindings.Regions[program.State] = take(d.region.Bytes)
		d.bindings.Regions[program.Arena] = take(d.needs.arena)
		d.bindings.Scratch = take(usage.Scratch)
		for range m.inFlight(d.stage) {
			if err := d.addFrame(take(d.needs.frame), m.devices[0].device); err != nil {
				return err
			}
		}
		if usage.Offloaded > 0 {
			pinned, err := d.device.AllocPinned(usage.Offloaded)
			if err != nil {
				return fmt.Errorf("the host has no room for the %d bytes that %s offloads: %w", usage.Offloaded, usage.Device, err)
			}
			d.host = pinned.Host()
			clear(d.host)
		}
		if i == 0 {
			training, others := m.slotBytes()
			m.makeReceivers(take(training), take(others))
		}
	}
	if err := m.makeGroups(); err != nil {
		return err
	}
	return m.initialize()
}

func (d *meshDevice) addFrame(memory device.Span, copier device.Device) (err error) {
	f := &frame{Span: memory}
	f.filled, err = copier.NewEvent()
	for way := 0; err == nil && way < len(f.done); way++ {
		f.done[way], err = d.device.NewEvent()
	}
	d.frames = append(d.frames, f)
	return err
}

func (m *Mesh) makeReceivers(training, others device.Span) {
	for name, buffers := range m.options.Inputs {
		m.receivers[name] = &batchReceiver{buffers: buffers, device: m.devices[0].device, copies: &m.copies, memory: others}
		if name == step.Train {
			m.receivers[name].memory = training
		}
	}
}

// reserveForAnySize sets scratch memory aside for batch sizes that are compiled during the run, since a smaller batch
// may get a kernel that needs more than the full batch's. The amount is a constant. If it depended on the threads or on
// recomputing, so would the choice of kernels, and with it the bits of the results.
func (d *meshDevice) reserveForAnySize() {
	d.scratchLimit = min(d.scratchLimit, 16<<20)
	d.needs.scratch = max(d.needs.scratch, d.scratchLimit)
}

// prepare loads a piece that was not foreseen, such as that for the last batch after a filter. The device gets more
// memory only when no kernel fits in what was planned.
func (d *meshDevice) prepare(piece *program.Piece) error {
	d.reserve(piece)
	if err := d.load(piece); err != nil {
		return err
	}
	if err := d.grow(&d.bindings.Regions[program.Arena], d.needs.arena); err != nil {
		return err
	}
	return d.grow(&d.bindings.Scratch, d.needs.scratch)
}

func (d *meshDevice) grow(span *device.Span, size int) error {
	if span.Size >= size {
		return nil
	}
	memory, err := d.device.Alloc(size)
	*span = device.Span{Memory: memory, Size: size}
	return err
}

// Peak is the most memory that any device has handed out.
func (m *Mesh) Peak() (most int) {
	for _, d := range m.devices {
		most = max(most, d.device.PeakBytes())
	}
	return most
}
