package train

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/pipeline/internal/checkpoint"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// savedProgress is the JSON in a checkpoint.
type savedProgress struct {
	Progress
	Archived  int                        `json:"archived_epochs,omitempty"` // which come before those of the History, and are in metrics.jsonl
	Callbacks map[string]json.RawMessage `json:"callbacks"`
}

// callbackKey tells a callback from the others, by its kind, so that a resumed run may add or drop some.
func (r *Run) callbackKey(i int) string {
	number := 0
	for _, earlier := range r.Callbacks[:i] {
		if earlier.Kind == r.Callbacks[i].Kind {
			number++
		}
	}
	return fmt.Sprintf("callback/%s_%d/", r.Callbacks[i].Kind, number)
}

// start starts the callbacks, and puts the state of a checkpoint back.
func (r *Run) start(from *checkpoint.Checkpoint) error {
	var progress savedProgress
	if from == nil {
		from, progress.MixesFiles = &checkpoint.Checkpoint{}, true
	} else if err := json.Unmarshal(from.Progress, &progress); err != nil {
		return fmt.Errorf("reading the checkpoint's progress: %w", err)
	}
	defer from.Close()
	r.Progress = progress.Progress
	r.Progress.History = append(r.readArchive(from.Folder, progress.Archived), progress.History...)
	for _, t := range from.Tensors {
		// The spec may have dropped an option, such as check_numerics, and with it some state.
		if r.Programs.State.Find(t.Name) != nil {
			if err := r.set(t); err != nil {
				return fmt.Errorf("in the checkpoint, %w", err)
			}
		}
	}
	if err := r.weighOlderTotals(from); err != nil {
		return err
	}
	if r.Folder != "" {
		if err := folder.WriteBytes(r.Folder.Path(folder.Metrics), jsonLines(r.Progress.History...)); err != nil {
			return err
		}
	}
	if err := r.startCallbacks(); err != nil {
		return err
	}
	for i, hooks := range r.hooks {
		key := r.callbackKey(i)
		if state, ok := progress.Callbacks[key]; ok && hooks.State != nil {
			if err := json.Unmarshal(state, hooks.State); err != nil {
				return fmt.Errorf("reading the checkpoint's state of %s: %w", r.Callbacks[i].Kind, err)
			}
		}
		for _, t := range from.Tensors {
			if name, ok := strings.CutPrefix(t.Name, key); ok && hooks.Tensors != nil {
				values, err := t.Read()
				if err != nil {
					return err
				}
				*hooks.Tensors = append(*hooks.Tensors, safetensors.Named{Name: name, Tensor: values})
			}
		}
	}
	return nil
}

// weighOlderTotals is for a checkpoint that has no count of the targets that ignore leaves, as those of the first release
// have not. Its sums were weighted by their samples, so those stand in for the count.
func (r *Run) weighOlderTotals(from *checkpoint.Checkpoint) error {
	find := func(e *step.Entry) int {
		return slices.IndexFunc(from.Tensors, func(t safetensors.Lazy) bool { return t.Name == e.Name })
	}
	phase := r.Programs.Phase(step.Train)
	for _, total := range phase.Totals {
		if samples := find(phase.Samples); samples >= 0 && find(total.Weight) < 0 {
			count := from.Tensors[samples]
			count.Name = total.Weight.Name
			if err := r.set(count); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Run) set(t safetensors.Lazy) error {
	e := r.Programs.State.Find(t.Name)
	if e == nil || !e.Type().Equal(t.Type) {
		return fmt.Errorf("the model has no tensor %s of %v", t.Name, t.Type)
	}
	values, err := t.Read()
	if err != nil {
		return err
	}
	return r.Mesh.Write(e, values.Data)
}

// Checkpoint asks for a checkpoint to be saved once every callback has had its turn. Only the newest keep remain.
func (r *Run) Checkpoint(keep int) { r.keep = max(r.keep, keep) }

func (r *Run) saveIfDue() error {
	keep := r.keep
	if r.keep = 0; keep == 0 {
		return nil
	}
	if err := r.save(); err != nil || !r.Writes() {
		return err
	}
	return checkpoint.Full(r.Folder).Prune(r.Progress.Steps, keep)
}

// SaveInterrupted saves a checkpoint of the last step that was queued.
func (r *Run) SaveInterrupted() error {
	if r.Folder == "" && r.Writes() {
		return nil
	}
	if err := r.wait(); err != nil {
		return err
	}
	if err := r.save(); err != nil {
		return err
	}
	r.Log.Info("saved a checkpoint; carry on with pipe run --resume", "step", r.Progress.Steps, "out", string(r.Folder))
	return nil
}

func (r *Run) save() (err error) {
	var c checkpoint.Checkpoint
	for _, e := range r.Programs.State.Entries {
		if e.Role <= step.Counter {
			c.Tensors = append(c.Tensors, r.lazily(e))
		}
	}
	c.Tensors = r.refusingNotFinite(c.Tensors)
	progress := savedProgress{r.Progress, archivedEpochs(r.Progress.History), map[string]json.RawMessage{}}
	progress.History, c.NeedsMetrics = progress.History[progress.Archived:], progress.Archived > 0
	if err := r.syncArchive(progress.Archived); err != nil {
		return err
	}
	for i, hooks := range r.hooks {
		key := r.callbackKey(i)
		if hooks.State != nil {
			if progress.Callbacks[key], err = json.Marshal(hooks.State); err != nil {
				return fmt.Errorf("saving the state of %s: %w", r.Callbacks[i].Kind, err)
			}
		}
		if hooks.Tensors != nil {
			for _, t := range *hooks.Tensors {
				c.Tensors = append(c.Tensors, safetensors.Held(safetensors.Named{Name: key + t.Name, Tensor: t.Tensor})...)
			}
		}
	}
	if c.Progress, err = json.Marshal(progress); err != nil {
		return err
	}
	return r.write(checkpoint.Full(r.Folder).Path(r.Progress.Steps), c.Write)
}
