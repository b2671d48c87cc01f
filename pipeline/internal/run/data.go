package run

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/datacheck"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// trainingData is what a run's folder keeps of the training set, for resuming and for comparing other datasets with it.
type trainingData struct {
	Identity stages.Identity   `json:"identity"`
	Profile  datacheck.Profile `json:"profile"`
}

// watchData sets up the checks of the run's data. If the run is resumed, it warns of training data that have changed.
func (r *runner) watchData(ctx context.Context) error {
	stored, err := r.readTrainingData()
	if err != nil {
		return err
	}
	var profile datacheck.Profile
	if stored != nil {
		profile = stored.Profile
	}
	if r.does(step.Train) {
		if r.identity, err = r.plan.Data[step.Train].Identity(ctx); err != nil {
			return err
		}
		if stored != nil && r.warnOfChange(r.identity.Change(stored.Identity)) {
			profile = datacheck.Profile{}
		}
	}
	r.monitor = datacheck.NewMonitor(r.plan.Checked, profile, func(faults ...schema.Fault) {
		r.plan.Log().WarnOf(slices.DeleteFunc(faults, func(f schema.Fault) bool { return slices.Contains(r.plan.Warnings, f) })...)
	})
	return r.plan.Log().Outcome(nil) // Under --strict, the run stops before it has changed anything.
}

func (r *runner) warnOfChange(change string) (changed bool) {
	if change == "" {
		return false
	}
	consequence := "The run's place in the data now means other samples, so it will not match a run that was never stopped"
	if t := r.plan.Spec.Train; t.ValidationSplit > 0 || t.Folds > 0 {
		consequence += ", and the split may now hold out samples that the model has trained on"
	}
	var faults schema.Faults
	faults.NamedWarnf(warning.DataChanged, r.plan.Spec.Data.Train.At("source"), "data.train has changed since this run began: %s. %s; "+
		"put the data back, or start a new run from this one's weights with model.weights", change, consequence)
	r.plan.Log().WarnOf(faults.Warnings()...)
	return true
}

// readTrainingData gives nil for a new run, and for the folder of a release that did not keep the file.
func (r *runner) readTrainingData() (*trainingData, error) {
	if !r.hadRun || !r.folder.Has(folder.TrainingData) {
		return nil, nil
	}
	stored, path := new(trainingData), r.folder.Path(folder.TrainingData)
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, stored)
	}
	if err == nil {
		err = stored.Profile.Check()
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w; if it is damaged, remove it", path, err)
	}
	return stored, nil
}

// saveTrainingData is called before training, in case the process is killed, and again after it.
func (r *runner) saveTrainingData() error {
	if !r.writes() {
		return nil
	}
	return folder.WriteJSON(r.folder.Path(folder.TrainingData), trainingData{r.identity, r.monitor.Train()})
}
