package flow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/op"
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

	// Buffer is the number of elements that are made ahead. If Tuned is set, it is the upper limit for the tuner.
	Buffer int
	Tuned  bool

	mixing    *mixing
	stages    []stage
	choices   []stage  // the stages that decide which samples belong to the dataset, each reading straight from the source
	ops       op.Chain // of all maps so far
	pending   mapPlan  // the loading and the ops that no stage has applied yet
	rounds    int      // the product of the repeats' counts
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
	return Plan{Name: name, Kind: kind, Source: src, Key: key, Fuse: fuse, rounds: 1, pending: pending, ops: pending.chain}
}

func (p *Plan) add(description string, build func(r *run, in stream) stream) {
	p.stages = append(slices.Clip(p.stages), stage{description, build})
}

// Map adds ops to the pending work. When several maps fuse, they get the largest number of workers that any asks for.
func (p *Plan) Map(chain op.Chain, workers int) {
	p.pending.chain, p.pending.workers = p.pending.chain.Then(chain), max(p.pending.workers, workers)
	p.ops = p.ops.Then(chain)
}

func (p *Plan) indexed() bool {
	_, scanned := p.Source.(source.Stream)
	return !scanned
}

// SampleName gives the source's name for a sample, or else its index.
func (p *Plan) SampleName(index int) string {
	if namer, ok := p.Source.(source.Namer); ok {
		return namer.Name(index)
	}
	return strconv.Itoa(index)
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
	var lines []string
	if p.mixing != nil {
		lines = append(lines, fmt.Sprintf("interleave: %d files, several at a time", p.mixing.source.Files()))
	}
	for _, s := range p.stages {
		lines = append(lines, s.description)
	}
	how := ""
	if p.finalStageName() == "map_and_batch" {
		how = ", fused, straight into the batch"
	}
	return append(lines, fmt.Sprintf("%s: %v%s; %s", p.finalStageName(), p.pending, how, describeWorkers(p.pending.workers)))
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
