package stages

import (
	"cmp"
	"slices"

	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/source"
	"github.com/pipe/pipe/stages/internal/source/tables"
)

// partSpec is one of the sources that a concat, a zip or a mix is made of.
type partSpec struct {
	schema.Place
	Source schema.Component[source.Options] `spec:"source,required" doc:"Where the part's samples come from."`
	Stages []schema.Component[stage]        `spec:"stages" default:"[]" doc:"What is done with them first. There is no batch or prefetch here."`
}

func (partSpec) Shorthand() string { return "" }

// Parts lists those of a concat, a zip or a mix, each with its source and its stages. Any other source has none.
func (s *Spec) Parts() (parts []*Spec) {
	if combined, ok := s.Source.Value.(combiner); ok {
		for _, part := range combined.list() {
			parts = append(parts, &Spec{Place: part.Place, Source: part.Source, Stages: part.Stages, Fuse: s.Fuse})
		}
	}
	return parts
}

// batchStages are those that no part may have.
var batchStages = []string{"batch", "map_and_batch", "mixup", "prefetch", "prefetch_to_device"}

// partList is the option that all combined sources have.
type partList struct {
	Of []partSpec `spec:"of,required" doc:"The parts, each a source with stages of its own."`
}

func (l *partList) list() []partSpec { return l.Of }

// Open is never called, since the compiler opens each part itself.
func (*partList) Open(source.Env) source.Source { return nil }

// combiner is a source that is made of parts.
type combiner interface {
	list() []partSpec
	// check holds the parts against each other, and fills in the fields and the length. It reports whether they fit.
	check(c *compiler, at schema.Place, j *combination) bool
	// join makes the dataset's plan read from those of the parts.
	join(c *compiler, j *combination, plans []flow.Plan)
}

// enclosure is what the compiler of a part knows of the dataset around it. It is zero for a whole dataset.
type enclosure struct {
	kind          string
	earlier       []*Dataset // the parts before it that have the same fields
	padded        []string
	group         string
	split         bool // whether samples are held out of the dataset
	heldLater     bool // see compiler.heldLater
	balancedLater bool
	zipped        bool // whether it lies within a zip, at any depth
	skipsPairs    bool // whether a zip leaves out what the source skips, so that the other parts stay in step
}

// compileParts gives nil after a fault.
func (c *compiler) compileParts(how combiner) *combination {
	given := c.spec.Source
	j, sound := &combination{kind: given.Kind, how: how}, true
	for i, spec := range c.spec.Parts() {
		part := c.partCompiler(j, spec, i)
		sound = !spec.Source.Broken() && part.compileAll() && !part.ops.Failed() && sound
		part.dataset.plan.NeedsOrder = slices.ContainsFunc(spec.Stages, needsOrder)
		c.dataset.cacheFiles, j.parts = part.dataset.cacheFiles, append(j.parts, part)
	}
	switch {
	case !sound || given.Broken():
	case len(j.parts) == 0:
		c.faults.Errorf(given.At("of"), "%s needs some parts, as in of: [{source: …}, {source: …}]", given.Kind)
	case how.check(c, given.Place, j):
		if err := j.describe(); err != nil {
			c.faults.Errorf(given.At("of"), "%v", err)
			return nil
		}
		return j
	}
	return nil
}

func (c *compiler) partCompiler(j *combination, spec *Spec, i int) *compiler {
	d := c.dataset
	part := &compiler{
		ctx: c.ctx, env: c.env, faults: c.faults, trainFailed: c.trainFailed, root: c.key("part").With(i), spec: spec,
		dataset: &Dataset{train: d.train, source: spec.Source, tokenizers: d.tokenizers, recipes: d.recipes, cacheFiles: d.cacheFiles},
		within: enclosure{
			kind: j.kind, earlier: c.within.earlier, group: c.groupName(), heldLater: c.heldLater(), balancedLater: c.balancedLater(), zipped: j.zipped() || c.within.zipped,
			split:  c.env.Part.splits() || c.within.split,
			padded: append(c.spec.paddedFields(), c.within.padded...),
		},
	}
	part.env.Part = Part{}
	if !j.zipped() {
		part.within.earlier = slices.Concat(c.within.earlier, j.datasets())
		return part
	}
	// Any other stage would have to read a sample that is to be skipped.
	_, nested := spec.Source.Value.(combiner)
	if !nested && !hasStage(spec.Stages, "filter", "cache", "window", "unbatch", "patches", "balance") {
		part.within.skipsPairs, part.spec.Fuse = true, true
	}
	return part
}

// startCombined starts the plan of a dataset whose source is a combination, or of the samples that it holds out.
func (c *compiler) startCombined(j *combination) {
	d := c.dataset
	d.combination = j
	c.startPlan(j.kind, j)
	d.length = j.length
	plans := make([]flow.Plan, len(j.parts))
	for i, part := range j.parts {
		plans[i] = part.dataset.plan
		d.measurements, d.tooLarge = append(d.measurements, part.dataset.measurements...), cmp.Or(d.tooLarge, part.dataset.tooLarge)
		d.selectivity.add(part.dataset.selectivity)
		c.streamed, c.shuffled, c.sharesMemory = c.streamed || part.streamed, c.shuffled || part.shuffled, c.sharesMemory || part.sharesMemory
		c.randomStages, c.ops.RandomOps = append(c.randomStages, part.randomStages...), c.ops.RandomOps+part.ops.RandomOps
	}
	j.how.join(c, j, plans)
}

// splitParts gives each part's plan only the samples on the dataset's side of a Part. It gives their number, or Unknown.
func (c *compiler) splitParts(j *combination, plans []flow.Plan) (length int) {
	d := c.dataset
	if d.length = j.total(); d.length == Endless && c.env.Part.HeldOut || d.length >= 0 && !j.whole() {
		d.length = Unknown
	}
	if c.selectPart() {
		for i, part := range j.datasets() {
			plans[i].Select(c.env.Part.String(), d.sideOf(part))
			plans[i].Once = c.env.Part.HeldOut
		}
	}
	return d.length
}

// parts lists the datasets that the source is made of, if any.
func (d *Dataset) parts() []*Dataset {
	if d.combination == nil {
		return nil
	}
	return d.combination.datasets()
}

// measuredSource is the source that other datasets take their classes and other measured values from.
func (d *Dataset) measuredSource() source.Source {
	if d.combination == nil {
		return d.plan.Source
	}
	return joinTables(d.parts())
}

func joinTables(parts []*Dataset) source.Source {
	sources := make([]source.Source, len(parts))
	for i, part := range parts {
		sources[i] = part.measuredSource()
	}
	return tables.Join(sources...)
}

func firstClasses(parts []*Dataset) []string {
	for _, part := range parts {
		if part.info.Classes != nil {
			return part.info.Classes
		}
	}
	return nil
}
