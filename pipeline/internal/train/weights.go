package train

import (
	"context"
	"fmt"
	"io"
	"math"
	"runtime/debug"
	"slices"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/checkpoint"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// The weights that a run can choose, from the first choice to the last.
const (
	RestoredWeights = "restore_best" // those that early_stopping put back, which are also the final ones
	BestWeights     = "best"         // the best checkpoint
	LastWeights     = "last"
)

// Choice is the one set of weights that a run tests, reports on, predicts with and exports.
type Choice struct {
	Weights string
	Epoch   int // after which the model had them, from 1; 0 if that is not known
}

// Offer takes the other choice, unless this one ranks higher.
func (c *Choice) Offer(other Choice) {
	if c.Weights != RestoredWeights || other.Weights == RestoredWeights {
		*c = other
	}
}

// refusingNotFinite has reading the weights among some tensors fail if training has ruined them. A step whose loss and gradients
// are finite can still overflow in its update, and no later step may be left to notice.
func (r *Run) refusingNotFinite(tensors []safetensors.Lazy) []safetensors.Lazy {
	if r.Programs.Job.Model == nil {
		return tensors
	}
	// A frozen layer's weights are the user's own, and a mask among them may hold -Inf.
	trained := map[string]bool{}
	for _, w := range r.Programs.Job.Model.Weights {
		trained[w.Layer] = trained[w.Layer] || w.Trainable
	}
	changes := map[string]bool{}
	for _, w := range r.Programs.Job.Model.Weights {
		changes[w.Name] = trained[w.Layer]
	}
	for i, lazy := range tensors {
		tensors[i].Read = func() (tensor.Tensor, error) {
			t, err := lazy.Read()
			if err == nil && changes[lazy.Name] && slices.ContainsFunc(t.Float32s(), notFinite) {
				err = fmt.Errorf("after step %d the weight %s holds NaN or infinity, so the weights were not saved; "+
					"lower the learning rate, set clip_norm, or scale the data down", r.Progress.Steps, lazy.Name)
			}
			return t, err
		}
	}
	return tensors
}

func notFinite(value float32) bool { return !(value >= -math.MaxFloat32 && value <= math.MaxFloat32) }

func (r *Run) lazily(e *step.Entry) safetensors.Lazy {
	return safetensors.Lazy{Name: e.Name, Type: e.Type(), Read: func() (tensor.Tensor, error) { return r.Mesh.Read(e) }}
}

func (r *Run) lazyWeights() (weights []safetensors.Lazy, _ error) {
	for _, w := range r.Programs.Job.Model.Weights {
		weights = append(weights, r.lazily(r.Programs.State.Find(w.Name)))
	}
	return weights, r.finishCheck() // A callback must not save the weights of a step that halted.
}

// Weights gives the model's tensors. They may be the device's own memory, so they hold only until the next step.
func (r *Run) Weights() (weights []safetensors.Named, err error) {
	lazy, err := r.lazyWeights()
	for i := 0; err == nil && i < len(lazy); i++ {
		weights = append(weights, safetensors.Named{Name: lazy[i].Name})
		weights[i].Tensor, err = lazy[i].Read()
	}
	return weights, err
}

// Writes reports whether this rank is the one that writes files.
func (r *Run) Writes() bool { return r.World.Rank == 0 }

// write writes a file of tensors, or leaves its path as it was. The other ranks write nothing, but must hand over their parts.
func (r *Run) write(path string, contents func(io.Writer) error) error {
	switch {
	case r.Writes():
		return folder.Write(path, contents)
	case r.Mesh.SpansRanks():
		return contents(io.Discard)
	}
	return nil
}

// SaveWeights writes the model's tensors to a file, with LoRA's adapters merged, unless training has left NaN or infinity in them.
func (r *Run) SaveWeights(path string) error {
	weights, err := r.lazyWeights()
	if err != nil {
		return err
	}
	weights = r.refusingNotFinite(r.Programs.Job.Model.MergeAdapters(weights))
	return r.write(path, func(w io.Writer) error { return checkpoint.WriteWeights(w, weights) })
}

// SetWeights replaces some of the model's tensors.
func (r *Run) SetWeights(weights []safetensors.Named) error {
	for _, w := range weights {
		if err := r.set(safetensors.Held(w)[0]); err != nil {
			return err
		}
	}
	return nil
}

// LoadWeights replaces all the model's tensors with those of a file, or with nil by their initial values.
func (r *Run) LoadWeights(ctx context.Context, file *model.WeightsFile) error {
	copied := 0
	err := r.Programs.Job.Model.Load(ctx, file, func(w *model.Weight, t tensor.Tensor) error {
		copied += len(t.Data)
		for _, e := range r.Programs.State.Copies(w) {
			if err := r.Mesh.Write(e, t.Data); err != nil {
				return err
			}
		}
		return nil
	})
	if copied > 16<<20 { // Steps allocate nothing, so Go would keep the copies' memory for minutes.
		debug.FreeOSMemory()
	}
	return err
}

// LoadInitialWeights gives the model, if there is one, the weights that the spec starts from.
func (r *Run) LoadInitialWeights(ctx context.Context) error {
	if r.Programs.Job.Model == nil {
		return nil
	}
	return r.LoadWeights(ctx, r.Programs.Job.Model.Start())
}
