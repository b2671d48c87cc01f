package flow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// Plan is a dataset's stages, which its methods add one by one. A copy is a snapshot: stages that are added to
// the original later do not appear in it.
type Plan struct {
	Name   string // the dataset's name
	Kind   string // the kind of its source
	Source source.Source
	Key    random.Key // the root of the ops' random numbers
	Fuse   bool       // whether a chain of ops makes one pass over a sample

	// NeedsOrder says that the stages of a part of a combined source rely on the order of its files.
	NeedsOrder bool

	// Once says that the repeats of a part of a combined source run only once.
	Once bool

	// Buffer is the number of elements that are made ahead. If Tuned is set, it is the upper limit for the tuner.
	Buffer int
	Tuned  bool

	mixing    *mixing
	combined  *combined // nil unless the source is made of other plans
	strides   []stride  // of the stages that cut samples into pieces
	varies    bool      // whether the order changes between passes, or a sample can come twice
	regrouped bool      // whether the samples that an index stands for can then change too
	stages    []stage
	choices   []stage    // the stages that decide which samples belong to the dataset, each reading straight from the source
	base      origin     // the source, or else the latest stage that makes new samples; it uses no cache
	ops       op.Chain   // of all maps since base
	scales    []op.Scale // of the fields of base, unless that is a single source
	pending   mapPlan    // the loading and the ops that no stage has applied yet
	rounds    int        // the product of the repeats' counts
	batchSize int
	lengths   []int         // that batches are padded to
	inPairs   bool          // whether each sample is mixed with its mirror in the batch
	deferred  []op.Deferred // for each field, after DeferScaling
}

type stage struct {
	description string
	build       func(r *run, in stream) stream
}

// NewPlan starts a plan that gives the source's samples in order.
func NewPlan(name, kind string, src source.Source, key random.Key, fuse bool) Plan {
	pending := mapPlan{origin: fromSource(kind), chain: op.Empty(src.Info().Fields)}
	return Plan{Name: name, Kind: kind, Source: src, Key: key, Fuse: fuse, rounds: 1, pending: pending, base: pending.origin, ops: pending.chain}
}

func (p *Plan) add(description string, build func(r *run, in stream) stream) {
	p.stages = append(slices.Clip(p.stages), stage{description, build})
}

// direct gives the work for a sample's values that relies on no stage but the choices.
func (p *Plan) direct(more op.Chain) mapPlan { return mapPlan{origin: p.base, chain: p.ops.Then(more)} }

// derive starts on new samples, with these fields. The origin that from gives makes them of the samples so far.
func (p *Plan) derive(fields []sample.Field, from func(upstream mapPlan) origin) {
	scales := make([]op.Scale, len(fields))
	for i := range scales {
		scales[i] = p.Scale(i)
	}
	p.pending = mapPlan{origin: from(p.pending), chain: op.Empty(fields), workers: p.pending.workers}
	p.base, p.ops, p.scales = from(mapPlan{origin: p.base, chain: p.ops}), op.Empty(fields), scales
}

// Derived reports whether the samples are other than those of one source.
func (p *Plan) Derived() bool {
	_, plain := p.base.(fromSource)
	return !plain
}

// Scale describes what all the ops so far do to a field.
func (p *Plan) Scale(field int) op.Scale { return p.ops.Scale(field, p.scales...) }

// Map adds ops to the pending work. When several maps fuse, they get the largest number of workers that any asks for.
func (p *Plan) Map(chain op.Chain, workers int) {
	p.pending.chain, p.pending.workers = p.pending.chain.Then(chain), max(p.pending.workers, workers)
	p.ops = p.ops.Then(chain)
}

func (p *Plan) sourceError(err error) error {
	if errors.Is(err, io.EOF) { // Unwrap it, or callers would take it for the end of a pass.
		err = errors.New(err.Error())
	}
	return fmt.Errorf("data.%s: source %s: %w", p.Name, p.Kind, err)
}

// finalStageName is the name of the stage that makes the elements for the consumer.
func (p *Plan) finalStageName() string {
	switch mapped := len(p.pending.chain.Kinds) > 0; {
	case mapped && p.batchSize > 0:
		return "map_and_batch"
	case mapped:
		return "map"
	case p.batchSize > 0:
		return "fill batch"
	}
	return "read"
}

// Describe gives a line for each stage, as it will run.
func (p *Plan) Describe() []string {
	lines := p.describeStages()
	how := ""
	if p.finalStageName() == "map_and_batch" {
		how = ", fused, straight into the batch"
	}
	return append(lines, fmt.Sprintf("%s: %v%s; %s", p.finalStageName(), p.pending, how, describeWorkers(p.pending.workers)))
}

func (p *Plan) describeStages() []string {
	lines := p.combined.describe()
	if p.mixing != nil {
		lines = append(lines, fmt.Sprintf("interleave: %d files, several at a time", p.mixing.source.Files()))
	}
	for _, s := range p.stages {
		lines = append(lines, s.description)
	}
	return lines
}

func describeWorkers(workers int) string {
	if workers == 0 {
		return "workers auto"
	}
	return fmt.Sprintf("workers %d", workers)
}

// VisitField calls visit with one field of each sample of the first pass, in order. Every repeat runs only once.
func (p Plan) VisitField(ctx context.Context, field int, visit func(index int, value tensor.Tensor)) error {
	if p.batchSize > 0 {
		p.add("", func(_ *run, in stream) stream { return &unbatcher{stream: in} })
	}
	p.pending, p.batchSize = p.pending.only(field), 0
	p.Buffer, p.Tuned = AutoBuffer(p.pending.chain.Out[field:field+1], 1), false
	it := p.open(ctx, Options{Passes: 1}, true)
	defer it.Close()
	for {
		b, err := it.Next(ctx)
		if endOfPass(err) {
			return nil
		} else if err != nil {
			return err
		}
		visit(b.Indices[0], b.Fields[field])
	}
}

// VisitSourceField is VisitField for a plan in which no stage needs values yet. With on_error: skip, it leaves out
// the samples that cannot be read.
func (p Plan) VisitSourceField(ctx context.Context, field int, visit func(index int, value tensor.Tensor)) error {
	if p.Source.Info().SkipErrors {
		p.addFilter(filterStage{mapPlan: p.pending.only(field), skipsUnreadable: true})
	}
	return p.VisitField(ctx, field, visit)
}
