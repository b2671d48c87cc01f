// Package spec declares the sections of a YAML spec, and checks them against each other and against the headers of the
// data. Compile gives a Plan: the datasets, the model, the losses and the predictions, ready to run. It opens no device,
// so it is all that pipe validate does.
package spec

import (
	"slices"

	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/optimizer"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// version is the version of the spec's format.
const version = 1

// Spec is a whole spec, as it was decoded.
type Spec struct {
	schema.Place
	Version   int                                             `spec:"version" default:"1" min:"1" doc:"The version of this format."`
	Name      string                                          `spec:"name" resume:"free" doc:"Names the run's folder. Default: the file's stem."`
	Seed      int64                                           `spec:"seed" doc:"Decides every random number."`
	Data      Data                                            `spec:"data,required" doc:"The datasets."`
	Model     *model.Spec                                     `spec:"model" doc:"Without a model, a run only reads data.train, which measures the input pipeline."`
	Loss      schema.List[schema.Component[objective.Loss]]   `spec:"loss" doc:"What training minimises. Several are summed."`
	Metrics   schema.List[schema.Component[objective.Metric]] `spec:"metrics" doc:"What else is reported for each epoch."`
	Optimizer schema.Component[optimizer.Kind]                `spec:"optimizer" doc:"How the weights are updated."`
	Train     train.Spec                                      `spec:"train" doc:"How long to train, and how to validate."`
	Callbacks schema.List[schema.Component[train.Callback]]   `spec:"callbacks" resume:"free" doc:"What watches or steers training."`
	Predict   *predict.Spec                                   `spec:"predict" resume:"free" doc:"What to do with the model's outputs for data.predict."`
	Device    Device                                          `spec:"device" resume:"free" doc:"Where and how the model runs."`
	Compare   Compare                                         `spec:"compare" resume:"free" doc:"What pipe compare compares."`
	Allow     schema.List[string]                             `spec:"allow" resume:"free" doc:"The names of warnings that are not to be given."`
}

func (Spec) Shorthand() string { return "" }

// Data is the data section.
type Data struct {
	schema.Place
	Train      *stages.Spec `spec:"train" doc:"Trains the model."`
	Validation *stages.Spec `spec:"validation" doc:"Evaluates the model after epochs."`
	Test       *stages.Spec `spec:"test" resume:"test" doc:"Evaluates the model once, after training."`
	Predict    *stages.Spec `spec:"predict" resume:"free" doc:"The samples to predict; the predict section says what is saved."`
}

func (Data) Shorthand() string { return "" }

// Datasets lists the names that the data section can have, in the order in which a run uses them.
var Datasets = []string{step.Train, step.Validation, step.Test, step.Predict}

// Named gives the section of one of the Datasets, or nil.
func (d *Data) Named(name string) *stages.Spec {
	return []*stages.Spec{d.Train, d.Validation, d.Test, d.Predict}[slices.Index(Datasets, name)]
}

// Catalog lists the built-in kinds of every component.
func Catalog() schema.Catalog {
	return append(stages.Catalog(),
		model.Kinds, objective.Losses, objective.Metrics, optimizer.Kinds, optimizer.Schedules, callback.Kinds)
}

// splits reports whether validation uses samples of the training source.
func (s *Spec) splits() bool { return s.Train.ValidationSplit > 0 || s.Train.Folds > 0 }

// The values of the tag resume, which says when an option may differ from that of the run in the folder. A tag covers
// all that is inside its option. An option with no tag may never differ.
const (
	ResumeFree     = "free"     // always, since it does not change what the model learns
	ResumeTest     = "test"     // when only a test is added to the run
	ResumeStep     = "step"     // if a step keeps its number of batches, as when replicas take the place of accumulation
	ResumeMeasured = "measured" // when the training data are not read: the run took the value from them
)
