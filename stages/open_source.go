package stages

import (
	"maps"
	"slices"

	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/source"
)

var orSplit = map[string]string{"validation": "; or set train.validation_split"}

// openSource starts the plan. If the source cannot be opened, it uses one without fields,
// so that the stages are still checked.
func (c *compiler) openSource() (found bool) {
	kind, opened := c.spec.Source.Kind, source.Source(nil)
	combiner, combines := c.spec.Source.Value.(combiner)
	switch given, train := c.spec.Source, c.env.Train; {
	case c.env.Part.HeldOut && given.Kind != "":
		c.faults.Errorf(given.Place, "data.%s takes its samples from data.train, because of validation_split or folds; remove its source", c.env.Name)
	case c.env.Part.HeldOut && train != nil && train.combination != nil:
		c.dataset.source = train.source
		c.startCombined(train.combination)
		return true
	case c.env.Part.HeldOut && train != nil:
		c.dataset.source, kind, opened = train.source, train.plan.Kind, train.plan.Source
	case c.env.Part.HeldOut && c.trainFailed:
	case combines: // Its parts are checked one by one.
		if joined := c.compileParts(combiner); joined != nil {
			c.startCombined(joined)
			return true
		}
	case given.Broken():
	case given.Value == nil:
		c.faults.Errorf(c.spec.Place, "data.%s needs a source, such as {arrays: {x: data.npy}}%s", c.env.Name, orSplit[c.env.Name])
	default:
		opened = given.Value.Open(c.sourceEnv())
	}
	if found = opened != nil; !found {
		opened = missingSource{}
	}
	c.startPlan(kind, opened)
	_, c.streamed = opened.(source.Stream)
	if c.selectPart() {
		c.dataset.plan.Select(c.env.Part.String(), flow.Marked(c.dataset.part))
	}
	if c.within.skipsPairs {
		c.mustDropUnreadable = false
	} else if c.dataset.info.Kept != nil {
		c.dataset.plan.Select("missing: skip", flow.Marked(c.dataset.info.Kept))
		c.forgetLength()
	}
	return found
}

func (c *compiler) sourceEnv() source.Env {
	env := source.Env{Context: c.ctx, Place: c.spec.Source.Place, Faults: c.faults, Key: c.key("source"), Seed: c.env.Seed, Tokenizers: c.dataset.tokenizers}
	env.Training = c.env.Name == "train" || c.trainFailed
	env.Padded, env.Group = append(c.spec.paddedFields(), c.within.padded...), c.groupName()
	env.NeedsNumbers = c.env.Part.splits() || c.within.split || c.within.zipped || c.env.Name == "predict"
	env.ShufflesAll = c.within.heldLater || slices.ContainsFunc(c.spec.Stages, shufflesAll)
	if train := c.env.Train; train != nil {
		env.Classes, env.Train = train.info.Classes, train.measuredSource()
	} else if earlier := c.within.earlier; len(earlier) > 0 { // A number must stand for one class in all parts.
		env.Classes, env.Train = firstClasses(earlier), joinTables(earlier)
		env.Training = env.Training && env.Train == nil
	}
	return env
}

// groupName is the field that train.group names, if any.
func (c *compiler) groupName() string {
	if group := c.env.Part.Group; group != nil {
		return group.Name
	}
	return c.within.group
}

func (c *compiler) startPlan(kind string, opened source.Source) {
	d := c.dataset
	d.plan, d.info = flow.NewPlan(c.env.Name, kind, opened, c.key("ops"), c.spec.Fuse), opened.Info()
	c.ops = op.Compiler{Faults: c.faults, Fields: d.info.Fields, Ranges: maps.Clone(d.info.Ranges), Gaps: maps.Clone(d.info.Gaps), Recipes: d.recipes, Pruned: c.spec.pruned}
	d.length, c.mustDropUnreadable = d.info.Len, d.info.SkipErrors
}

// missingSource stands in for a source that could not be opened.
type missingSource struct{ source.Source }

func (missingSource) Info() source.Info { return source.Info{Len: Unknown} }
