package run

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// addsToRun reports whether the runner adds a test or predictions to an earlier run.
func (r *runner) addsToRun() bool {
	return r.hadRun && r.options.Only != "" && r.options.Only != step.Train
}

// checkFolder makes sure that the runner may use its folder, and would lose nothing there. It creates nothing.
func (r *runner) checkFolder(ctx context.Context) error {
	if err := folder.CheckParents(r.folder.Path(folder.Spec)); err != nil {
		return usage.Errorf("%w; choose another --out", err)
	}
	existing := r.folder.ExistingFile()
	for i := range r.plan.Tokenizers() {
		if name := tokenizer.FolderName(i); existing == "" && r.folder.Has(name) {
			existing = name
		}
	}
	switch r.hadRun = existing != ""; {
	case !r.hadRun && r.parent != nil && r.parent.addsToRun():
		return usage.Errorf("%s has not been trained; finish the run with --resume", r.folder)
	case !r.hadRun:
	case !r.folder.IsRun():
		return usage.Errorf("%s has a %s that no run wrote, which this one would replace; choose another --out", r.folder, existing)
	case !r.options.Resume && !r.addsToRun():
		return usage.Errorf("%s holds a run already; carry it on with --resume, or choose another --out", r.folder)
	default:
		if err := r.checkEarlierRun(ctx); err != nil {
			return err
		}
	}
	if r.does(step.Predict) && r.plan.Spec.Predict.Save != "" {
		for _, path := range r.plan.Predict.Paths(r.plan.Spec.Predict.Path(r.folder)) {
			if err := r.checkSave(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *runner) checkEarlierRun(ctx context.Context) (err error) {
	if err := r.lock(); err != nil {
		return err
	}
	if r.earlier, err = result.ReadSummary(r.folder); err != nil {
		return err
	}
	if r.earlier != nil && r.earlier.Fold != nil && r.parent == nil {
		return usage.Errorf("%s is one fold of a run; give --out %s for them all, or take its weights with model.weights", r.folder, filepath.Dir(string(r.folder)))
	}
	return r.checkSameSpec(ctx)
}

// checkSave makes sure that predictions can be saved. Only a resumed run replaces those that are there: its own.
func (r *runner) checkSave(path string) error {
	if err := folder.CheckParents(path); err != nil {
		return usage.Errorf("%w; change predict.save", err)
	}
	switch _, err := os.Lstat(path); {
	case r.plan.Spec.Train.Folds > 0 && filepath.IsAbs(r.plan.Spec.Predict.Save):
		return usage.Errorf("each fold predicts, so predict.save must be relative to its folder; %s is not", path)
	case r.folder.Reserves(path):
		return usage.Errorf("the run itself writes %s; change predict.save", path)
	case err == nil && (!r.options.Resume || !r.hadRun):
		return usage.Errorf("%s exists already; move it away, or change predict.save", path)
	}
	return nil
}

func (r *runner) lock() (err error) {
	if r.unlock == nil && r.writes() {
		r.unlock, err = r.folder.Lock()
	}
	if errors.Is(err, folder.ErrBusy) {
		return usage.Wrap(err)
	}
	return err
}

func (r *runner) release() error {
	if r.unlock == nil {
		return nil
	}
	return r.unlock()
}

// claim creates the folder, and writes into it the spec, its tokenizers and what describes its pretrained layers.
func (r *runner) claim(document *schema.Document) error {
	if r.claimed {
		return nil
	}
	if r.parent != nil {
		if err := r.parent.claim(r.parent.plan.Document); err != nil {
			return err
		}
	}
	if err := r.lock(); err != nil {
		return err
	}
	if !r.hadRun && r.folder.ExistingFile() != "" {
		return usage.Errorf("another process has just used %s; choose another --out", r.folder)
	}
	if r.claimed = true; r.addsToRun() {
		return nil
	}
	if err := folder.WriteBytes(r.folder.Path(folder.Spec), document.YAML()); err != nil {
		return err
	}
	if m := r.plan.Model; m != nil {
		if err := m.Manifests().Keep(r.folder); err != nil {
			return err
		}
	}
	return tokenizer.Store(context.Background(), string(r.folder), r.plan.Tokenizers())
}
