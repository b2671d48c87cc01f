package stages

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/regrid"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/recipe"
	"github.com/pipe/pipe/stages/internal/source"
)

// What a running dataset takes and gives.
type (
	// Field is one tensor of a dataset's elements.
	Field = flow.Field
	// Options say how to run a dataset.
	Options = flow.Options
	// Position is a place between two elements.
	Position = flow.Position
	// Iterator gives a dataset's elements, pass after pass.
	Iterator = flow.Iterator
	// Batch is one element: a batch, or a single sample if there is no batch stage.
	Batch = flow.Batch
	// Receiver provides the memory that batches are written into.
	Receiver = flow.Receiver
	// Slot is the memory of one batch.
	Slot = flow.Slot
	// Stats says where an iterator's time has gone.
	Stats = flow.Stats
	// StageStats is one stage's part of Stats.
	StageStats = flow.StageStats
	// Work is the time that a source or an op took within a stage.
	Work = flow.Work
	// Span is a stretch of work, for a trace.
	Span = flow.Span
)

// The lengths that are not counts.
const (
	Unknown = source.Unknown // a pass ends, but its length is not known until it has been read
	Endless = -2
)

// Dataset is a checked description of a dataset. Any number of iterators can run it; they share what it caches.
type Dataset struct {
	plan          flow.Plan
	combination   *combination // nil unless the source is a concat, a zip or a mix
	lostTokens    []string     // the fields whose ids an op changed before the latest window, unbatch or patches
	info          source.Info
	length        int
	batchSize     int
	batchSizes    []int
	prefetch      Prefetch
	selectivity   selectivity
	measurements  []measurement
	recipes       map[string]recipe.Recipe              // of its preprocess ops and the training set's, by the model's place
	recalledTypes map[string]SourceType                 // if it stands in for a stored run's training set
	tooLarge      error                                 // set if a stage needs more memory than this machine has; Measure returns it
	prepared      bool                                  // whether the source's Prepare has succeeded
	part          func(context.Context) ([]bool, error) // marks the source's samples, if there is a Part
	reported      bool                                  // whether Measurements has succeeded
	viewOf        *Dataset                              // if DeferScaling made this one

	// What a dataset needs in order to be compared with the training set, or to share its samples.
	train       *Dataset
	source      schema.Component[source.Options]
	tokenizers  *source.Tokenizers
	cacheFiles  []string
	splitStages []splitStage
	split       *split
}

// Fields describes the tensors of each element, in the order of Batch.Fields.
func (d *Dataset) Fields() []Field {
	fields, _ := d.plan.Layout()
	return fields
}

// BatchSize is the number of samples in a full batch, or 0 if there is no batch stage.
func (d *Dataset) BatchSize() int { return d.batchSize }

// BatchSizes lists the sizes that batches can have, largest first. It is nil if any up to BatchSize can occur.
func (d *Dataset) BatchSizes() []int { return slices.Clone(d.batchSizes) }

// WithBatchSize describes the dataset as it would be with batches of another size, all of them full. The result is
// for planning memory, and must not be opened.
func (d *Dataset) WithBatchSize(size int) *Dataset {
	resized := *d
	resized.plan, resized.batchSize, resized.batchSizes = d.plan.Resized(size), size, []int{size}
	return &resized
}

// SlotBytes is the size of the memory that holds one batch.
func (d *Dataset) SlotBytes() int {
	_, bytes := d.plan.Layout()
	return bytes
}

// Slots is the most slots that an iterator asks its Receiver for.
func (d *Dataset) Slots() int { return d.plan.Buffer + 1 }

// Len is the number of elements in a pass, or Unknown or Endless.
func (d *Dataset) Len() int { return d.length }

// Prefetch says how the dataset works ahead, once its stages are fused.
func (d *Dataset) Prefetch() Prefetch { return d.prefetch }

// Classes names the numbers in the source's field "label". It is nil if the source has no names for them.
func (d *Dataset) Classes() []string { return slices.Clone(d.info.Classes) }

// Decoder names what decodes the source's JPEG images, "go" or "turbo", whose pixels differ. It is empty if there are none.
func (d *Dataset) Decoder() string { return d.info.Decoder }

// SampleName gives the name of a sample of Batch.Indices: its file if it has one of its own, or else its index.
func (d *Dataset) SampleName(index int) string { return d.plan.SampleName(index) }

// Placement says where the voxels of a sample's file lie in one of its fields, so that a result can be laid back on the
// file's grid. It gives nil if the source's samples have no grids.
func (d *Dataset) Placement(index int, field string) (*regrid.Placement, error) {
	if !d.plan.Placed() {
		return nil, nil
	}
	p, err := d.plan.Placement(index, field)
	return &p, err
}

// Describe gives a line for the source and for each stage, as they will run.
func (d *Dataset) Describe() []string {
	return slices.Concat([]string{d.describeSource()}, d.plan.Describe(), []string{d.prefetch.describe(d.plan.Buffer)}, d.plan.DescribeDeferred())
}

func (d *Dataset) describeSource() string {
	switch {
	case d.info.Len != Unknown:
		return fmt.Sprintf("%s: %d samples", d.plan.Kind, d.info.Len)
	case d.combination != nil:
		return fmt.Sprintf("%s: %d parts", d.plan.Kind, len(d.parts()))
	}
	return d.plan.Kind + ": a stream of samples"
}

// Open starts an iterator, whose goroutines run until it is closed or ctx ends.
func (d *Dataset) Open(ctx context.Context, o Options) (*Iterator, error) {
	if min(o.Start.Pass, o.Start.Element, o.Passes, o.Limit) < 0 {
		return nil, fmt.Errorf("data.%s: cannot start at %+v with %d passes and a limit of %d", d.plan.Name, o.Start, o.Passes, o.Limit)
	}
	if err := d.Measure(ctx); err != nil {
		return nil, err
	}
	if err := d.logWarnings(ctx, o.Logger); err != nil {
		return nil, err
	}
	return d.plan.Open(ctx, o), nil
}

// logWarnings logs what the source has found in its files, unless that has been done. log may be nil.
func (d *Dataset) logWarnings(ctx context.Context, log hclog.Logger) error {
	for _, part := range d.parts() {
		if err := part.logWarnings(ctx, log); err != nil {
			return err
		}
	}
	warner, ok := d.plan.Source.(source.Warner)
	if !ok || log == nil {
		return nil
	}
	warnings, err := warner.Warnings(ctx)
	if err != nil {
		return fmt.Errorf("data.%s: source %s: %w", d.plan.Name, d.plan.Kind, err)
	}
	for _, w := range warnings {
		log.Warn(fmt.Sprintf("data.%s: %s", d.plan.Name, w.Message), warning.Key, w.Name)
	}
	return nil
}
