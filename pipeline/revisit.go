package pipeline

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
)

// reusesRun reports whether the job adds a test or predictions to an earlier run.
func (j *job) reusesRun() bool { return j.revisit && j.Only != "" && j.Only != step.Train }

// checkFolder makes sure that the job may use its folder, and would lose nothing there. It creates nothing.
func (j *job) checkFolder(ctx context.Context) error {
	if err := folder.CheckParents(j.folder.Path(folder.Spec)); err != nil {
		return usagef("%w; choose another --out", err)
	}
	occupant := j.folder.Occupant()
	switch j.revisit = occupant != ""; {
	case !j.revisit && j.parent != nil && j.parent.reusesRun():
		return usagef("%s has not been trained; finish the run with --resume", j.folder)
	case !j.revisit:
	case !j.folder.IsRun():
		return usagef("%s has a %s that no run wrote, which this one would replace; choose another --out", j.folder, occupant)
	case !j.Resume && !j.reusesRun():
		return usagef("%s holds a run already; carry it on with --resume, or choose another --out", j.folder)
	default:
		if err := j.checkEarlierRun(ctx); err != nil {
			return err
		}
	}
	if j.does(step.Predict) && j.predict.Save != "" {
		return j.checkSave(j.predict.Path(j.folder))
	}
	return nil
}

func (j *job) checkEarlierRun(ctx context.Context) (err error) {
	if err := j.lock(); err != nil {
		return err
	}
	if j.earlier, err = readSummary(j.folder); err != nil {
		return err
	}
	if j.earlier != nil && j.earlier.Fold != nil && j.parent == nil {
		return usagef("%s is one fold of a run; give --out %s for them all, or take its weights with model.weights", j.folder, filepath.Dir(string(j.folder)))
	}
	return j.checkSameSpec(ctx)
}

// checkSave makes sure that predictions can be saved. Only a resumed run replaces those that are there: its own.
func (j *job) checkSave(path string) error {
	if err := folder.CheckParents(path); err != nil {
		return usagef("%w; change predict.save", err)
	}
	switch _, err := os.Lstat(path); {
	case j.spec.Train.Folds > 0 && filepath.IsAbs(j.predict.Save):
		return usagef("each fold predicts, so predict.save must be relative to its folder; %s is not", path)
	case j.folder.Reserves(path):
		return usagef("the run itself writes %s; change predict.save", path)
	case err == nil && (!j.Resume || !j.revisit):
		return usagef("%s exists already; move it away, or change predict.save", path)
	}
	return nil
}

func (j *job) lock() (err error) {
	if j.unlock == nil && j.writes() {
		j.unlock, err = j.folder.Lock()
	}
	if errors.Is(err, folder.ErrBusy) {
		return usageError{err}
	}
	return err
}

func (j *job) release() error {
	if j.unlock == nil {
		return nil
	}
	return j.unlock()
}

// claim creates the folder, and writes the spec into it.
func (j *job) claim() error {
	if j.claimed {
		return nil
	}
	if j.parent != nil {
		if err := j.parent.claim(); err != nil {
			return err
		}
	}
	if err := j.lock(); err != nil {
		return err
	}
	if !j.revisit && j.folder.Occupant() != "" {
		return usagef("another process has just used %s; choose another --out", j.folder)
	}
	if j.claimed = true; j.reusesRun() {
		return nil
	}
	return folder.WriteBytes(j.folder.Path(folder.Spec), j.document.YAML())
}

// harmless matches the options that may change between the visits to a run.
var harmless = regexp.MustCompile(`^(name|train\.epochs|callbacks|device|predict|compare|data\.predict)(\.|$)` +
	`|\.workers$|\.stages\.\d+\.prefetch(_to_device)?(\.|$)`)

// measured matches the options that a run may have taken from its training data.
var measured = regexp.MustCompile(`^data\..*\.(normalize\.(mean|std)|classes)(\.\d+)?$`)

// checkSameSpec refuses a spec that does not describe the run in the folder.
func (j *job) checkSameSpec(ctx context.Context) error {
	var stored spec
	var faults schema.Faults
	path := j.folder.Path(folder.Spec)
	document := schema.Load(path, &stored, j.catalog(), nil, &faults)
	if err := specError(&faults); err != nil {
		return usagef("cannot tell which run %s holds: %w", j.folder, errors.New(err.Error()))
	}
	if own := j.spec.Optimizer.Value; own != nil && own.Rule().Open() && stored.Optimizer.Value != nil {
		j.inheritedSteps = stored.Optimizer.Value.Rule().Steps()
		own.Rule().Span(j.inheritedSteps)
	}
	if j.spec.Train.Folds == 0 || j.parent != nil { // Each fold measures its own.
		if err := j.measure(ctx); err != nil {
			return err
		}
	}

	sameStep := j.earlier == nil || slices.ContainsFunc(j.spec.Device.kinds(j.kind()), func(kind string) bool {
		return j.spec.Train.Accumulate*j.spec.Device.of(kind).Mesh.Replicas == j.earlier.BatchesPerStep
	})
	changes := slices.DeleteFunc(j.document.Diff(document), func(path string) bool {
		return harmless.MatchString(path) || j.trained != nil && measured.MatchString(path) || path == "train.accumulate" && sameStep ||
			j.Only == step.Test && (path == "data.test" || strings.HasPrefix(path, "data.test."))
	})
	if len(changes) > 0 && !slices.ContainsFunc(changes, func(path string) bool { return !measured.MatchString(path) }) {
		return usagef("%s is not what it was in %s, so the training data have changed; put them back, or start a new run", changes[0], path)
	}
	if len(changes) > 0 {
		return usagef("the spec differs from %s in %s; undo that, or start a new run with another --out", path, strings.Join(changes, ", "))
	}
	return nil
}
