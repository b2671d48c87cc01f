package train

import (
	"math"
	"strconv"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/timeline"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/mesh"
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
	Cached    bool // whether the training set has a cache stage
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
	// Choice is settled when Fit has succeeded.
	Choice Choice

	hooks    []Hooks
	check    lateCheck
	timeline *timeline.Recorder // nil unless a trace is being taken
	keep     int                // if above 0, a checkpoint is due, and this many are kept
	synced   int                // the lines of metrics.jsonl that are known to be on the disk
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

// Trace records what the input stages, the copies and the devices do from now on, and with kernels each of the devices'
// kernels too. With nil, the devices add their queued work to the last recorder and record no more. Only a callback that
// starts a trace in its Start sees the input stages, which keep their recorder until it is finished.
func (r *Run) Trace(to *timeline.Recorder, kernels bool) error {
	r.timeline = to
	return r.Mesh.Trace(to, kernels)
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
