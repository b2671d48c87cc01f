package stages

import (
	"slices"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/flow"
)

// streamBuffer is the default buffer for a source that can only be read in order, whose elements carry their records.
const streamBuffer = 1024

// piecesBuffer is the bytes of the default buffer for samples that have been cut from larger ones. Those are kept until
// their last piece has left the buffer, so the memory in use is a few times as much.
const piecesBuffer = 256 << 20

type shuffle struct {
	Buffer    *int `spec:"buffer" min:"1" max:"2000000000" doc:"The size of the shuffle buffer. The default is the whole dataset, 1024 for a source that can only be read in order, or 256 MiB of samples after unbatch or patches."`
	Reshuffle bool `spec:"reshuffle" default:"true" doc:"Whether each pass has an order of its own."`
}

func (s *shuffle) compile(c *compiler, at schema.Place) {
	size := 0
	switch {
	case s.Buffer != nil:
		size = *s.Buffer
	case c.streamed:
		size = streamBuffer
	case c.sharesMemory:
		size = max(piecesBuffer/flow.SampleBytes(c.ops.Fields), 16)
	default:
		c.needEnd(at, "shuffle", "put shuffle before repeat, or give it a buffer")
		c.needMemory("shuffle", indexBytes, "give it a buffer")
	}
	// A fixed order is the same in every dataset, so that take in one and skip in another never overlap.
	key := random.Seed(c.env.Seed).Named("fixed order")
	if s.Reshuffle {
		key, c.shuffled, c.randomStages = c.key("shuffle"), true, append(c.randomStages, stageRef{at, "shuffle"})
	}
	if c.mayMixFiles(s.Reshuffle) {
		c.dataset.plan.MixFiles(key.Named("files"), s.Reshuffle)
	}
	c.dataset.plan.Shuffle(size, key.With(c.shuffles), s.Reshuffle)
	c.shuffles++
}

// mayMixFiles reports whether a shuffle may also change the order in which the source's files are read. It must not
// if an earlier stage goes by position, or if a later one splits the data by a fixed order: either would get other samples.
func (c *compiler) mayMixFiles(reshuffle bool) bool {
	earlier := c.spec.Stages[:len(c.spec.Stages)-len(c.laterStages)-1]
	return !slices.ContainsFunc(earlier, needsOrder) && (reshuffle || !hasStage(c.laterStages, "take", "skip", "shard") && !c.within.zipped)
}

// shufflesAll reports whether a stage draws from a whole pass at once, as long as the source allows it.
func shufflesAll(s schema.Component[stage]) bool {
	options, shuffles := s.Value.(*shuffle)
	return shuffles && options.Buffer == nil || s.Kind == "balance"
}

// needsOrder reports whether a stage would give other samples if the source's came in another order.
func needsOrder(s schema.Component[stage]) bool {
	return !slices.Contains([]string{"map", "filter", "prefetch", "repeat", "unbatch", "patches"}, s.Kind)
}
