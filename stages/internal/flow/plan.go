package flow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/source"
)

// Setup is what a plan starts from.
type Setup struct {
	Name   string // of the dataset
	Kind   string // of its source
	Source source.Source
	Key    random.Key // that the ops' draws come from
	Fuse   bool       // whether a chain of ops makes one pass
}

// Plan is a dataset's stages, which its methods add one by one. A copy keeps the stages so far.
type Plan struct {
	Setup
	// Buffer is the number of elements that are made ahead. With Tuned, it is the most.
	Buffer int
	Tuned  bool

	stages    []stage
	recipe    recipe // what remains to be done for the elements that the last stage gives
	rounds    int    // the product of the repeats' counts
	batchSize int
	deferred  []op.Deferred // for each field, after DeferScaling
}

type stage struct {
	note  string
	build func(r *run, in stream) stream
}

// NewPlan starts a plan that gives the source's samples in order.
func NewPlan(s Setup) Plan {
	return Plan{Setup: s, rounds: 1, recipe: recipe{origin: fromSource(s.Kind), chain: op.Empty(s.Source.Info().Fields)}}
}

func (p *Plan) add(note string, build func(r *run, in stream) stream) {
	p.stages = append(slices.Clip(p.stages), stage{note, build})
}

// Map adds ops to the recipe. Where several maps fuse, they get the most workers that any of them names.
func (p *Plan) Map(chain op.Chain, workers int) {
	p.recipe.chain, p.recipe.workers = p.recipe.chain.Then(chain), max(p.recipe.workers, workers)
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
	if errors.Is(err, io.EOF) { // Callers must not take it for the end of a pass.
		err = errors.New(err.Error())
	}
	return fmt.Errorf("data.%s: source %s: %w", p.Name, p.Kind, err)
}

// Field is one tensor of the elements that a dataset gives.
type Field struct {
	Name   string
	Type   tensor.Type // of one sample
	Offset int         // in a batch's slot: a multiple of tensor.Alignment, and the same for a short batch
	// Scalings turn the field's uint8 values into the float32 ones that its ops describe. Only the view that
	// DeferScaling gives has any.
	Scalings []op.Scaling
}

// Scale applies the field's Scalings in place, to the values of whole samples.
func (f Field) Scale(values []float32) {
	for _, s := range f.Scalings {
		scales, offsets := s.Factors()
		for i, v := range values {
			values[i] = float32(v*scales[i%s.Channels]) + offsets[i%s.Channels] // The conversion forbids a fused multiply-add.
		}
	}
}

// DeferScaling gives a plan that leaves the last scalings of uint8 fields to its consumer.
func (p Plan) DeferScaling() Plan {
	p.recipe.chain, p.deferred = p.recipe.chain.DeferScaling(p.Name)
	return p
}

// DescribeDeferred gives a line for each field that the consumer scales.
func (p *Plan) DescribeDeferred() (lines []string) {
	for i, d := range p.deferred {
		if len(d.Kinds) > 0 {
			lines = append(lines, fmt.Sprintf("%s is uploaded as uint8, and the device does its %s", p.recipe.chain.Out[i].Name, strings.Join(d.Kinds, " and ")))
		}
	}
	return lines
}

// Layout gives the fields, and the size of a slot that holds a batch of them.
func (p *Plan) Layout() (fields []Field, slotBytes int) {
	for i, f := range p.recipe.chain.Out {
		fields = append(fields, Field{Name: f.Name, Type: f.Type, Offset: slotBytes})
		if p.deferred != nil {
			fields[i].Scalings = p.deferred[i].Scalings
		}
		slotBytes += tensor.Align(p.batchSize * f.Type.Bytes())
	}
	return fields, slotBytes
}

// Resized gives a plan whose Layout and Buffer are those for batches of another size.
func (p Plan) Resized(size int) Plan {
	if p.batchSize = size; p.Tuned {
		p.Buffer = AutoBuffer(p.recipe.chain.Out, size)
	}
	return p
}

// lastName is the name of the stage that makes the elements for the consumer.
func (p *Plan) lastName() string {
	switch mapped := len(p.recipe.chain.Kinds) > 0; {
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
	for _, s := range p.stages {
		lines = append(lines, s.note)
	}
	how := ""
	if p.lastName() == "map_and_batch" {
		how = ", fused, straight into the batch"
	}
	return append(lines, fmt.Sprintf("%s: %v%s; %s", p.lastName(), p.recipe, how, describeWorkers(p.recipe.workers)))
}

func describeWorkers(workers int) string {
	if workers == 0 {
		return "workers auto"
	}
	return fmt.Sprintf("workers %d", workers)
}

// Survey shows visit one field of each sample of the first pass, in order, with every repeat left out.
func (p Plan) Survey(ctx context.Context, field int, visit func(index int, value tensor.Tensor)) error {
	if p.batchSize > 0 {
		p.add("", func(_ *run, in stream) stream { return &unbatcher{stream: in} })
	}
	p.recipe, p.batchSize = p.recipe.only(field), 0
	p.Buffer, p.Tuned = AutoBuffer(p.recipe.chain.Out[field:field+1], 1), false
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

// SurveySource is Survey for a plan with no stage that needs values yet. It passes over what the source says to skip.
func (p Plan) SurveySource(ctx context.Context, field int, visit func(index int, value tensor.Tensor)) error {
	if p.Source.Info().SkipErrors {
		p.sift(sieve{recipe: p.recipe.only(field), forgives: true})
	}
	return p.Survey(ctx, field, visit)
}
