package stages

import (
	"slices"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
)

type take struct {
	Count int `spec:"count,required" min:"1" doc:"How many to keep."`
}

func (t *take) compile(c *compiler, at schema.Place) {
	c.dataset.plan.Take(t.Count)
	c.noteSplitStage(at, "take")
	if c.dataset.length == Endless || c.dataset.length > t.Count {
		c.dataset.length = t.Count
	}
}

type skip struct {
	Count int `spec:"count,required" min:"0" doc:"How many to drop."`
}

func (s *skip) compile(c *compiler, at schema.Place) {
	c.dataset.plan.Skip(s.Count)
	c.noteSplitStage(at, "skip")
	if c.dataset.length >= 0 {
		c.dataset.length = max(c.dataset.length-s.Count, 0)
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
	c.dataset.plan.Shard(s.Count, s.Index)
	if c.dataset.length > s.Index {
		c.dataset.length = (c.dataset.length-s.Index-1)/s.Count + 1
	} else if c.dataset.length >= 0 {
		c.dataset.length = 0
	}
}

// splitStage is a take or a skip, which people use to split one source in two.
type splitStage struct {
	stage    stageRef
	shuffled bool // it keeps other samples in each pass
}

func (c *compiler) noteSplitStage(at schema.Place, kind string) {
	c.dataset.splitStages = append(c.dataset.splitStages, splitStage{stageRef{at, kind}, c.shuffled})
}

// warnOfLeak warns of a take or skip that splits a source after a shuffle whose order changes with each pass.
// A take that is not part of a split gets no warning: it draws a new subset for each epoch, which is sound.
func (c *compiler) warnOfLeak() {
	warn := func(stages []splitStage, split bool) {
		for _, s := range stages {
			if s.shuffled && (split || s.stage.kind == "skip") {
				c.faults.NamedWarnf(warning.SplitLeak, s.stage.at, "%s after a shuffle keeps other samples in each pass, so validation data leaks into training; "+
					"give the shuffle reshuffle: false, or use train.validation_split", s.stage.kind)
			}
		}
	}
	split := c.dataset.train != nil && !c.env.Part.HeldOut && len(c.dataset.splitStages) > 0 &&
		c.dataset.plan.Kind == c.dataset.train.plan.Kind && c.dataset.info.Len == c.dataset.train.info.Len && slices.Equal(c.dataset.info.Paths, c.dataset.train.info.Paths)
	warn(c.dataset.splitStages, split)
	if split {
		warn(c.dataset.train.splitStages, true)
	}
}
