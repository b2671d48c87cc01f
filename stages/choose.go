package stages

import (
	"slices"

	"github.com/pipe/pipe/schema"
)

type take struct {
	Count int `spec:"count,required" min:"1" doc:"How many to keep."`
}

func (t *take) compile(c *compiler, at schema.Place) {
	c.plan.Take(t.Count)
	c.noteCut(at, "take")
	if c.length == Endless || c.length > t.Count {
		c.length = t.Count
	}
}

type skip struct {
	Count int `spec:"count,required" min:"0" doc:"How many to drop."`
}

func (s *skip) compile(c *compiler, at schema.Place) {
	c.plan.Skip(s.Count)
	c.noteCut(at, "skip")
	if c.length >= 0 {
		c.length = max(c.length-s.Count, 0)
	}
}

type shard struct {
	Count int `spec:"count,required" min:"1" doc:"Number of shards."`
	Index int `spec:"index,required" min:"0" doc:"Which one to keep, from 0."`
}

func (s *shard) compile(c *compiler, at schema.Place) {
	if s.Index >= s.Count {
		c.faults.Errorf(at.At("index"), "%d shards are numbered 0 to %d, so there is no shard %d", s.Count, s.Count-1, s.Index)
		return
	}
	c.plan.Shard(s.Count, s.Index)
	if c.length > s.Index {
		c.length = (c.length-s.Index-1)/s.Count + 1
	} else if c.length >= 0 {
		c.length = 0
	}
}

// cut is a take or a skip, which people use to split one source in two.
type cut struct {
	written
	shuffled bool // it keeps other samples in each pass
}

func (c *compiler) noteCut(at schema.Place, kind string) {
	c.cuts = append(c.cuts, cut{written{at, kind}, c.shuffled})
}

// warnOfLeak warns of a split that a reshuffle undoes. A lone take after one is a fresh draw for each epoch, and sound.
func (c *compiler) warnOfLeak() {
	warn := func(cuts []cut, split bool) {
		for _, cut := range cuts {
			if cut.shuffled && (split || cut.kind == "skip") {
				c.faults.Warnf(cut.at, "%s after a shuffle keeps other samples in each pass, so validation data leaks into training; "+
					"give the shuffle reshuffle: false, or use train.validation_split", cut.kind)
			}
		}
	}
	split := c.train != nil && !c.env.Part.HeldOut && len(c.cuts) > 0 &&
		c.plan.Kind == c.train.plan.Kind && c.info.Len == c.train.info.Len && slices.Equal(c.info.Paths, c.train.info.Paths)
	warn(c.cuts, split)
	if split {
		warn(c.train.cuts, true)
	}
}
