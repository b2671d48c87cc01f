package stages

import (
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/schema"
)

// streamBuffer is the default buffer for a source that can only be read in order, whose elements carry their records.
const streamBuffer = 1024

type shuffle struct {
	Buffer    *int `spec:"buffer" min:"1" max:"2000000000" doc:"The size of the shuffle buffer. The default is the whole dataset, or 1024 for a source that can only be read in order."`
	Reshuffle bool `spec:"reshuffle" default:"true" doc:"Whether each pass has an order of its own."`
}

func (s *shuffle) compile(c *compiler, at schema.Place) {
	size := 0
	switch {
	case s.Buffer != nil:
		size = *s.Buffer
	case c.streamed:
		size = streamBuffer
	default:
		c.needEnd(at, "shuffle", "put shuffle before repeat, or give it a buffer")
		c.needMemory("shuffle", indexBytes, "give it a buffer")
	}
	// A fixed order is the same in every dataset, so that take in one and skip in another never overlap.
	key := random.Seed(c.env.Seed).Named("fixed order")
	if s.Reshuffle {
		key, c.shuffled, c.randomStages = c.key("shuffle"), true, append(c.randomStages, stageRef{at, "shuffle"})
	}
	c.dataset.plan.Shuffle(size, key.With(c.shuffles), s.Reshuffle)
	c.shuffles++
}
