// Package step compiles the body of a training loop (forward pass, loss, backward pass and optimizer step), and its
// counterparts for evaluating and predicting, into the programs that devices run.
//
// Everything that a batch leaves behind is a sum: of gradients, of metrics, of statistics. So a step of many batches
// on many replicas is a batch program that adds to the Pending entries, one addition over the replicas, and an update
// program. Until the update, a step can be abandoned without trace. A step of one batch on one device is a single
// program.
package step

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/optimizer"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// The names of the datasets, each of which has its own programs.
const (
	Train      = "train"
	Validation = "validation"
	Test       = "test"
	Predict    = "predict"
)

// Job is what to compile.
type Job struct {
	Model     *model.Model // nil to drain the inputs
	Objective *objective.Set
	Optimizer *optimizer.Rule // nil if the spec's is missing or wrong
	Inputs    []Input
	// Outputs are the layers that predicting gives, as indices in the model. The default is the last. Several are
	// flattened, and joined into one vector for each sample.
	Outputs []int
	// CheckOnly stops once the forward passes are built, after which nothing can be at fault. The routines are then empty.
	CheckOnly bool
	Target    program.Target // of the devices that will run the programs
	Settings  Settings
}

// Input describes the batches of one dataset.
type Input struct {
	Name      string
	Fields    []stages.Field // nil if the dataset has faults; those of the greatest length, if batches are padded
	Sizes     []int          // of the batches that are known to occur, the largest first
	AnySize   bool           // any smaller batch may occur too
	SlotBytes int
	Classes   []string // the names of the classes in the field label, if it has any
	// Padded has the fields for each length that batches may be padded to. It is nil if they are not padded.
	Padded map[int][]stages.Field
}

// BatchShape is what tells the programs of one dataset apart.
type BatchShape struct {
	Size   int
	Length int // that the batch is padded to, or 0
}

func (s BatchShape) String() string {
	if s.Length > 0 {
		return fmt.Sprintf("batch of %d, padded to %d", s.Size, s.Length)
	}
	return fmt.Sprintf("batch of %d", s.Size)
}

// Lengths lists the lengths that batches may have, the greatest first. Without padding, that is just 0.
func (in Input) Lengths() []int {
	if in.Padded == nil {
		return []int{0}
	}
	return slices.SortedFunc(maps.Keys(in.Padded), func(a, b int) int { return b - a })
}

// Largest is the shape of a full batch of the greatest length.
func (in Input) Largest() BatchShape { return BatchShape{in.Sizes[0], in.Lengths()[0]} }

// FieldsAt gives the fields of the batches of one of the Lengths.
func (in Input) FieldsAt(length int) []stages.Field {
	if length == 0 {
		return in.Fields
	}
	return in.Padded[length]
}

// Settings are the options of a run that change its programs.
type Settings struct {
	Accumulate, Replicas, Stages int
	Shards                       int
	Layout                       Layout
	Partition                    string // PartitionOptimizer, PartitionWeights, or anything else for none
	Offload                      bool
	SplitAfter                   []int   // positions in the model's layers, rising; nil to balance the stages
	LossScale                    float64 // 0 for none
	DynamicLossScale             bool
	CheckNumerics                bool
	Half                         tensor.DType // of activations, if they have 16 bits
	StochasticRounding           *random.Key  // rounds them at random in training
	Recompute                    bool
}

// BatchesPerStep is the number of batches in a step that is not cut short.
func (s Settings) BatchesPerStep() int { return s.Accumulate * s.Replicas }

// The values of Partition.
const (
	PartitionOptimizer = "optimizer"
	PartitionWeights   = "weights"
)

// Partitions reports whether any State is spread over the replicas.
func (s Settings) Partitions() bool {
	return s.Replicas > 1 && (s.Partition == PartitionOptimizer || s.Partition == PartitionWeights)
}

// Routine is a program, as a piece for each device of a replica: for each stage in turn, one for each shard.
type Routine []*program.Piece

// Compiled holds the programs of a job.
type Compiled struct {
	Job    Job
	State  State
	Phases []*Phase
	// Update ends a step. It is nil if the training batch's routine does that itself.
	Update Routine
	// Layers describes the model's layers on the first input.
	Layers []Layer

	// Buckets has each stage's gradients in the order in which they are offered, if the replicas' sum may start early.
	Buckets [][][]*Entry

	stageOf map[string]int
}

// Phase holds the programs for one dataset.
type Phase struct {
	Input
	// Routines has one for each shape of batch. Compiled.Routine adds any that could not be foreseen.
	Routines map[BatchShape]Routine
	Ranges   []model.Range
	Output   tensor.Shape // of the Largest batch
	// SampleOutputs has the shape of each of one sample's outputs, for each of the Lengths in turn.
	SampleOutputs [][]tensor.Shape
	// Inputs names the fields that the model reads, and Targets those that only the losses and the metrics do.
	Inputs, Targets []string
	// Samples counts the samples so far, and Totals has the sums of each of the objective's measures.
	Samples *Entry
	Totals  []MeasureTotal
	// Flags count the values that were not finite, in the order in which they are computed.
	Flags []Flag

	// PreviewOf names the phase whose batches it predicts, if it is a Preview.
	PreviewOf string
}

// MeasureTotal is where one loss or metric adds up.
type MeasureTotal struct {
	Sum    *Entry
	Weight *Entry // the phase's Samples, or else a count of the targets that are not ignored
	Finish func(sum []float64, weight float64) objective.Values
}

// Flag is what check_numerics keeps for one place.
type Flag struct {
	*Entry
	Place string // such as "the output of dense_0"
}

// Compile gives nil if there are faults, its own or earlier ones.
func Compile(job Job, faults *schema.Faults) *Compiled {
	if job.Model == nil {
		return compileDrain(job)
	}
	layers := survey(job, faults)
	if len(faults.Errors()) > 0 {
		return nil
	}
	c := newCompiled(job)
	if c.Layers, c.State.splits = layers, c.chooseSplits(faults); len(faults.Errors()) > 0 {
		return nil
	}
	c.assignStages()
	for _, input := range job.Inputs {
		phase := newPhase(input)
		c.Phases = append(c.Phases, phase)
		for _, size := range input.Sizes {
			for _, length := range input.Lengths() {
				shape := BatchShape{size, length}
				if phase.Routines[shape] = c.compile(phase, shape, faults); phase.Routines[shape] == nil {
					return nil
				}
			}
		}
	}
	c.State.layOut()
	return c
}

// compileDrain is for a job that only reads its batches, and so has no programs.
func compileDrain(job Job) *Compiled {
	c := newCompiled(job)
	for _, input := range job.Inputs {
		c.Phases = append(c.Phases, &Phase{Input: input})
	}
	c.State.layOut()
	return c
}

func newCompiled(job Job) *Compiled {
	job.Settings.Shards = max(job.Settings.Shards, 1)
	return &Compiled{Job: job, State: State{settings: job.Settings, byName: map[string]*Entry{}}}
}

func newPhase(in Input) *Phase {
	return &Phase{Input: in, Routines: map[BatchShape]Routine{}}
}

// Phase gives the phase of a dataset, or nil.
func (c *Compiled) Phase(name string) *Phase {
	for _, phase := range c.Phases {
		if phase.Name == name {
			return phase
		}
	}
	return nil
}

// Preview gives a phase that only predicts, from the batches of another. It needs no State but the weights, and its
// routines are compiled when they are first asked for.
func (c *Compiled) Preview(of *Phase) *Phase {
	preview := newPhase(of.Input)
	preview.Name, preview.PreviewOf = Predict, of.Name
	return preview
}

// Routine gives the routine for a batch of a shape, which it compiles if need be.
func (c *Compiled) Routine(phase *Phase, shape BatchShape) (Routine, error) {
	if phase.Routines[shape] == nil {
		var faults schema.Faults
		routine := c.compile(phase, shape, &faults)
		if routine == nil {
			return nil, fmt.Errorf("a batch of %d samples does not suit the model: %w", shape.Size, faults.Errors()[0])
		}
		phase.Routines[shape] = routine
	}
	return phase.Routines[shape], nil
}
