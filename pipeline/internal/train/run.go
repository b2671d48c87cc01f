package train

import (
	"math"
	"runtime/debug"
	"strconv"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/checkpoint"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Run is the training of one model.
type Run struct {
	Spec      Spec
	Programs  *step.Compiled
	Mesh      *mesh.Mesh // with the Programs loaded, and its memory allocated
	World     *devices.World
	Data      map[string]*stages.Dataset
	Callbacks []schema.Component[Callback]
	Folder    folder.Folder // empty to write nothing
	Log       hclog.Logger
	Report    func(Status) // after each check of the device; may be nil
	// Observer, if set, gives the stages.Options.Observe for each iterator that the run opens.
	Observer func(dataset string, fields []stages.Field, start stages.Position) func(*stages.Batch)

	// Progress is where the run stands, and Timing what this process has measured of it.
	Progress Progress
	Timing   Timing
	// LastEpoch is the Timing of the epoch that ended last.
	LastEpoch Timing

	hooks  []Hooks
	check  lateCheck
	tracer tracer
	keep   int // if above 0, a checkpoint is due, and this many are kept
}

// Progress is the part of a run's state that is on the host.
type Progress struct {
	Steps      int             `json:"steps"`
	EpochSteps int             `json:"epoch_steps"` // of the epoch under way
	Position   stages.Position `json:"position"`    // after the last batch of the last step
	MixesFiles bool            `json:"mixes_files"` // false in a checkpoint from before a shuffle interleaved a stream's files
	Stopped    bool            `json:"stopped"`     // by a callback
	History    []record.Epoch  `json:"history"`
}

// Status says how far an epoch has come.
type Status struct {
	Epoch, Epochs int
	Step, Steps   int     // in the epoch; Steps is 0 if it is not known
	Loss          float64 // so far in the epoch; NaN where there is no model
}

// Stop ends training after the epoch that has just ended.
func (r *Run) Stop() { r.Progress.Stopped = true }

// Weights gives the model's tensors. They may be the device's own memory, so they hold only until the next step.
func (r *Run) Weights() (weights []safetensors.Named, err error) {
	if err := r.finishCheck(); err != nil { // A callback must not save the weights of a step that halted.
		return nil, err
	}
	for _, w := range r.Programs.Job.Model.Weights {
		t, err := r.Mesh.Read(r.Programs.State.Find(w.Name))
		if err != nil {
			return nil, err
		}
		weights = append(weights, safetensors.Named{Name: w.Name, Tensor: t})
	}
	return weights, nil
}

// SaveWeights writes the model's tensors to a file.
func (r *Run) SaveWeights(path string) error {
	weights, err := r.Weights()
	if err != nil {
		return err
	}
	return checkpoint.SaveWeights(path, weights)
}

// SetWeights replaces some of the model's tensors.
func (r *Run) SetWeights(weights []safetensors.Named) error {
	for _, w := range weights {
		if err := r.set(w); err != nil {
			return err
		}
	}
	return nil
}

// LoadWeights replaces all the model's tensors with those of a file, or with nil by their initial values.
func (r *Run) LoadWeights(file *model.WeightsFile) error {
	copied := 0
	err := r.Programs.Job.Model.Load(file, func(w *model.Weight, t tensor.Tensor) error {
		copied += len(t.Data)
		return r.Mesh.Write(r.Programs.State.Find(w.Name), t.Data)
	})
	if copied > 16<<20 { // Steps allocate nothing, so Go would keep the copies' memory for minutes.
		debug.FreeOSMemory()
	}
	return err
}

// LoadInitialWeights gives the model, if there is one, the weights that the spec starts from.
func (r *Run) LoadInitialWeights() error {
	if r.Programs.Job.Model == nil {
		return nil
	}
	return r.LoadWeights(r.Programs.Job.Model.Start())
}

// Rate gives the learning rate of the next update, or NaN if there is no model.
func (r *Run) Rate() (float64, error) {
	if r.Programs.Job.Model == nil {
		return math.NaN(), nil
	}
	updates, err := r.Mesh.Number(step.Updates)
	if err != nil {
		return 0, err
	}
	factor, err := r.Mesh.Number(step.RateFactor)
	if err != nil {
		return 0, err
	}
	// The shortest decimal that gives the device's float32 is the one that the spec is likely to have: 0.01.
	rate := r.Programs.Job.Optimizer.RateAfter(int(updates)) * float32(factor)
	return strconv.ParseFloat(strconv.FormatFloat(float64(rate), 'g', -1, 32), 64)
}

// ScaleRate multiplies all later learning rates.
func (r *Run) ScaleRate(by float64) error {
	factor, err := r.Mesh.Number(step.RateFactor)
	if err != nil {
		return err
	}
	return r.Mesh.Write(r.Programs.State.Find(step.RateFactor), tensor.Bytes([]float32{float32(factor * by)}))
}
