package result

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// FolderVersion is the version of a run folder's format.
const FolderVersion = 1

// The statuses of a run. One that says Running when no process holds its folder was killed.
const (
	Running     = "running"
	Completed   = "completed"
	Interrupted = "interrupted"
	Failed      = "failed"
	Killed      = "killed" // only in a list of runs
)

// Metrics is named numbers, in the order in which they are reported.
type Metrics = record.Values

// Summary is the outcome of a run, as in its summary.json.
type Summary struct {
	FormatVersion int        `json:"format_version"`
	Status        string     `json:"status"`
	Error         string     `json:"error,omitempty"`
	Name          string     `json:"name"`
	Dir           string     `json:"dir"`
	Fold          *int       `json:"fold,omitempty"` // its number, if the run is one
	Device        string     `json:"device"`
	Parameters    int        `json:"parameters"`
	Model         *Signature `json:"model,omitempty"`

	Epochs         int  `json:"epochs"`
	Steps          int  `json:"steps"`
	BatchesPerStep int  `json:"batches_per_step"`
	SkippedSteps   int  `json:"skipped_steps,omitempty"` // for overflow
	StoppedEarly   bool `json:"stopped_early,omitempty"`

	// Metrics holds the last value of each. With folds it holds their means, and MetricsStd their sample deviations.
	Metrics    Metrics   `json:"metrics"`
	MetricsStd Metrics   `json:"metrics_std,omitempty"`
	Folds      []Metrics `json:"folds,omitempty"`

	// ChosenWeights names the weights that the run tests, reports on, predicts with and exports: restore_best for those
	// that early_stopping put back, best for the best checkpoint, or last. They are those of BestEpoch, which counts
	// from 1, and ChosenMetrics holds their metrics. With folds it holds the means, and each fold has its own BestEpoch.
	ChosenWeights string  `json:"chosen_weights,omitempty"`
	BestEpoch     int     `json:"best_epoch,omitempty"`
	ChosenMetrics Metrics `json:"chosen_metrics,omitempty"`

	// These measure the training that the last process did, without validation.
	TrainingSeconds  float64 `json:"training_seconds"`
	SamplesPerSecond float64 `json:"samples_per_second"`
	InputWaitShare   float64 `json:"input_wait_share"`
	Bottleneck       string  `json:"bottleneck"`
	Suggestion       string  `json:"suggestion,omitempty"`
	Input            *Tuning `json:"input,omitempty"`

	// Warnings are those about the spec, and then those that the run found.
	Warnings []schema.Fault `json:"warnings"`

	// Decoder is what decoded JPEG images, go or turbo, whose pixels differ slightly.
	Decoder string `json:"decoder,omitempty"`

	PlannedDeviceBytes int `json:"planned_device_bytes"`
	PeakDeviceBytes    int `json:"peak_device_bytes"`

	Predictions string          `json:"predictions,omitempty"` // where they were saved
	Benchmark   *PredictedSpeed `json:"benchmark,omitempty"`
}

// Chosen gives the metrics of the chosen weights, or the last ones where a run has not recorded its choice.
func (s *Summary) Chosen() Metrics {
	if len(s.ChosenMetrics) == 0 {
		return s.Metrics
	}
	return s.ChosenMetrics
}

// PredictedSpeed is what predict.benchmark measured.
type PredictedSpeed = predict.Speed

// Tuning says how the training set's stages ran.
type Tuning struct {
	Buffer         int           `json:"buffer"`
	SkippedSamples int           `json:"skipped_samples"`
	Stages         []StageTuning `json:"stages"`
}

// StageTuning is the workers that a stage ended with, and where its time went.
type StageTuning struct {
	Name           string  `json:"name"`
	Workers        int     `json:"workers"`
	BusySeconds    float64 `json:"busy_seconds"` // added up over the workers
	StarvedSeconds float64 `json:"starved_seconds"`
	BlockedSeconds float64 `json:"blocked_seconds"`
}

// Signature is what a run knew of its model from its data, so that the model can be built again without them.
type Signature struct {
	Dataset string      `json:"dataset"` // whose samples have these fields
	Fields  []FieldType `json:"fields"`
	// TrainedFields are those of the training set, if any of them has another shape.
	TrainedFields []FieldType `json:"trained_fields,omitempty"`
	stages.Findings
}

// Trained gives the fields that the model's weights were sized for.
func (s *Signature) Trained() []FieldType {
	if s.TrainedFields != nil {
		return s.TrainedFields
	}
	return s.Fields
}

// TypesOf gives the type of each field, by its name.
func TypesOf(fields []FieldType) map[string]tensor.Type {
	types := map[string]tensor.Type{}
	for _, field := range fields {
		types[field.Name] = field.Type()
	}
	return types
}

// FieldType describes a field of one sample.
type FieldType struct {
	Name  string       `json:"name"`
	DType tensor.DType `json:"dtype"`
	Shape []int        `json:"shape"`
}

// TypeName names the element type. An input of an exported model may be text, which has no DType.
func (f FieldType) TypeName() string {
	if f.DType == tensor.Invalid {
		return "string"
	}
	return f.DType.String()
}

// MarshalJSON implements json.Marshaler.
func (f FieldType) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Name  string `json:"name"`
		DType string `json:"dtype"`
		Shape []int  `json:"shape"`
	}{f.Name, f.TypeName(), f.Shape})
}

// Type gives the field's.
func (f FieldType) Type() tensor.Type { return tensor.Type{DType: f.DType, Shape: f.Shape} }

// WriteSummary writes a folder's summary.json.
func WriteSummary(f folder.Folder, s *Summary) error {
	return folder.WriteJSON(f.Path(folder.Summary), s)
}

// ReadSummary gives nil if the folder has none.
func ReadSummary(f folder.Folder) (*Summary, error) {
	if !f.Has(folder.Summary) {
		return nil, nil
	}
	s := new(Summary)
	text, err := os.ReadFile(f.Path(folder.Summary))
	if err == nil {
		err = json.Unmarshal(text, s)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w; if it is damaged, remove it", f.Path(folder.Summary), err)
	case s.FormatVersion > FolderVersion:
		return nil, usage.Errorf("a newer release of pipe wrote %s; use that one", f)
	}
	s.Dir = string(f) // It may have been moved.
	return s, nil
}
