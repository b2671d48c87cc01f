package stages

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/flow"
)

// Target is where prefetched batches are kept.
type Target int

// The targets.
const (
	Nowhere Target = iota // nothing is made before it is asked for
	Host
	Device
)

// Prefetch says how a dataset works ahead of its consumer.
type Prefetch struct {
	To     Target
	Buffer int  // elements; 0 is auto
	Pinned bool // whether slots on their way to a device are to be in page-locked memory
}

// describe gives the line for Describe.
func (p Prefetch) describe(most int) string {
	buffer := fmt.Sprintf("buffer %d", p.Buffer)
	if p.Buffer == 0 {
		buffer = fmt.Sprintf("buffer auto, up to %d", most)
	}
	switch {
	case p.To == Nowhere:
		return "no prefetch: work starts when it is asked for"
	case p.To == Host:
		return "prefetch: " + buffer
	case p.Pinned:
		return "prefetch_to_device: " + buffer + ", pinned"
	}
	return "prefetch_to_device: " + buffer + ", not pinned"
}

type prefetch struct {
	_      struct{}    `resume:"free"`
	Buffer schema.Auto `spec:"buffer" default:"auto" min:"1" max:"1000000" doc:"How many elements are made ahead."`
}

// compile moves the prefetch to the end of a fused plan, where the work is.
func (p *prefetch) compile(c *compiler, _ schema.Place) {
	buffer := int(p.Buffer)
	switch {
	case !c.spec.Fuse && len(c.laterStages) > 0:
		// Reading here would drop unreadable samples before a stage that counts them in a fused plan.
		if !c.mustDropUnreadable || !c.nextStageTakesIndices() {
			c.dropUnreadable()
			c.materialize()
		}
		c.dataset.plan.Queue(cmp.Or(buffer, c.queueStep(0)), c.queueStep(0))
	case c.dataset.batchSize == 0:
		c.dataset.prefetch.To, c.samplesAhead = Host, c.samplesAhead+buffer
	default:
		c.dataset.prefetch.To, c.dataset.prefetch.Buffer = Host, c.dataset.prefetch.Buffer+buffer
	}
}

// nextStageTakesIndices reports whether the next stage that is not a prefetch only chooses or orders elements.
func (c *compiler) nextStageTakesIndices() bool {
	next := slices.IndexFunc(c.laterStages, func(s schema.Component[stage]) bool { return !isPrefetch(s) })
	return next >= 0 && slices.Contains([]string{"take", "skip", "shard", "shuffle", "repeat"}, c.laterStages[next].Kind)
}

type prefetchToDevice struct {
	_      struct{}    `resume:"free"`
	Buffer schema.Auto `spec:"buffer" default:"auto" min:"1" max:"1000000" doc:"How many batches are made ahead."`
	Pinned bool        `spec:"pinned" default:"true" doc:"Whether they are copied from page-locked memory, which lets the copy overlap other work."`
}

func (p *prefetchToDevice) compile(c *compiler, at schema.Place) {
	if len(c.laterStages) > 0 {
		c.faults.Errorf(at, "prefetch_to_device must be the last stage, since the others work on the host; move it to the end")
	}
	// Earlier prefetch stages are ignored, so that the device holds no more batches than this stage asks for.
	c.dataset.prefetch, c.samplesAhead = Prefetch{To: Device, Buffer: int(p.Buffer), Pinned: p.Pinned}, 0
}

func isPrefetch(s schema.Component[stage]) bool {
	return s.Kind == "prefetch" || s.Kind == "prefetch_to_device"
}

// addQueue gives the latest stage of an unfused plan a goroutine and a queue, if a prefetch lets it work ahead.
func (c *compiler) addQueue(workers int) {
	if !c.spec.Fuse && slices.ContainsFunc(c.laterStages, isPrefetch) {
		c.dataset.plan.Queue(c.queueStep(workers), c.queueStep(workers))
	}
}

// queueStep is how many elements a stage with a queue takes on at a time: a batch, or enough samples for its workers.
func (c *compiler) queueStep(workers int) int {
	if c.dataset.batchSize > 0 {
		return 1
	}
	return max(workers, 16, 2*cores.Count())
}

func (c *compiler) finishPrefetch() {
	size := max(c.dataset.batchSize, 1)
	c.dataset.prefetch.Buffer += (c.samplesAhead + size - 1) / size
	c.dataset.plan.Buffer, c.dataset.plan.Tuned = c.dataset.prefetch.Buffer, c.dataset.prefetch.To != Nowhere && c.dataset.prefetch.Buffer == 0
	if c.dataset.plan.Tuned {
		c.dataset.plan.Buffer = flow.AutoBuffer(c.ops.Fields, size)
	}
	if c.dataset.plan.Lengths() != nil && !c.ops.Failed() { // Only the plan knows how large the padded fields are.
		c.dataset.plan = c.dataset.plan.Resized(size)
	}
}
