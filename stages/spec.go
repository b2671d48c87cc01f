// Package stages is the input pipeline: the counterpart of tf.data, or of a PyTorch Dataset with its transforms and
// DataLoader. It reads a source, applies ops, and shuffles, batches and prefetches the samples. The batches depend only
// on the spec and the seed, never on workers, buffers or fusing.
//
// Compile checks a Spec and gives a Dataset; Open gives an Iterator over it.
package stages

import (
	"slices"

	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/source"
	"github.com/pipe/pipe/stages/internal/source/synthetic"
)

// Spec describes a dataset. Decode it with the registries of Catalog.
type Spec struct {
	schema.Place
	Source schema.Component[source.Options] `spec:"source" doc:"Where the samples come from. Held-out samples come from the training set's."`
	Stages []schema.Component[stage]        `spec:"stages" default:"[]" doc:"What is done with them, in order."`
	Fuse   bool                             `spec:"fuse" default:"true" doc:"With false, the stages run exactly as written. The batches are the same."`

	pruned bool // whether it belongs to an Intake
}

// Shorthand tells the decoder that a dataset is always written as a mapping.
func (Spec) Shorthand() string { return "" }

// Catalog lists the sources, stages and ops.
func Catalog() schema.Catalog {
	return schema.Catalog{sources(), synthetic.Fills(), op.Registry(), schema.Registry[stage]{Noun: "stage", Kinds: []schema.Kind[stage]{
		{Name: "map", Doc: "Applies ops to each sample.", New: func() stage { return new(mapStage) }},
		{Name: "batch", Doc: "Stacks samples along a new first axis.", New: func() stage { return new(batch) }},
		{Name: "map_and_batch", Doc: "A map and a batch that are always fused.", New: func() stage { return new(mapAndBatch) }},
		{Name: "mixup", Doc: "After batch, blends each sample with its mirror in the batch, and makes label soft.", New: func() stage { return new(mixup) }},
		{Name: "shuffle", Doc: "Puts elements in a random order.", New: func() stage { return new(shuffle) }},
		{Name: "repeat", Doc: "Runs the stages before it again and again.", New: func() stage { return new(repeat) }},
		{Name: "take", Doc: "Keeps the first elements.", New: func() stage { return new(take) }},
		{Name: "skip", Doc: "Drops the first elements.", New: func() stage { return new(skip) }},
		{Name: "shard", Doc: "Keeps the elements whose position modulo count is index.", New: func() stage { return new(shard) }},
		{Name: "filter", Doc: "Keeps the samples for which an expression holds.", New: func() stage { return new(filter) }},
		{Name: "window", Doc: "Stacks consecutive samples along a new first axis.", New: func() stage { return new(window) }},
		{Name: "unbatch", Doc: "Splits each sample along its first axis.", New: func() stage { return new(unbatch) }},
		{Name: "patches", Doc: "Cuts random crops from each sample, which is decoded once.", New: func() stage { return new(patches) }},
		{Name: "balance", Doc: "Draws samples with replacement, so that each class is equally likely.", New: func() stage { return new(balance) }},
		{Name: "cache", Doc: "Keeps the first pass, and replays it.", New: func() stage { return new(cache) }},
		{Name: "prefetch", Doc: "Makes elements ahead, on the host.", New: func() stage { return new(prefetch) }},
		{Name: "prefetch_to_device", Doc: "Makes batches ahead and copies them to the device. It is the last stage.", New: func() stage { return new(prefetchToDevice) }},
	}}}
}

// stage is a stage's options. It checks itself against what the compiler knows so far, and adds itself to the plan.
type stage interface {
	compile(c *compiler, at schema.Place)
}

// WithPrefetch returns a copy of s in which p takes the place of every prefetch stage.
func (s Spec) WithPrefetch(p Prefetch) Spec {
	s.Stages = slices.DeleteFunc(slices.Clone(s.Stages), isPrefetch)
	last := schema.Component[stage]{Place: s.Place}
	switch p.To {
	case Nowhere:
		return s
	case Host:
		last.Kind, last.Value = "prefetch", &prefetch{Buffer: schema.Auto(p.Buffer)}
	case Device:
		last.Kind, last.Value = "prefetch_to_device", &prefetchToDevice{Buffer: schema.Auto(p.Buffer), Pinned: p.Pinned}
	}
	s.Stages = append(s.Stages, last)
	return s
}

// DefaultField returns the index of the field that is meant where a spec names none: the only one, else image, else x.
// It is -1 if there is none.
func DefaultField(names []string) int { return op.DefaultField(names) }
