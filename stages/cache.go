package stages

import "github.com/pipe/pipe/schema"

type cache struct{}

func (*cache) compile(c *compiler, at schema.Place) {
	c.dropUnreadable()
	c.needEnd(at, "cache", "put cache before repeat")
	for _, r := range c.random {
		c.faults.Warnf(r.at, "%s comes before cache, so every pass repeats the first one's draws; move it after cache", r.kind)
	}
	c.plan.Cache()
	c.random, c.shuffled, c.streamed = nil, false, false
}
