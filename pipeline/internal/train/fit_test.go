package train_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline/internal/checkpoint"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/session"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// counting has five batches of one sample, whose x is its index. Its metric seen is the mean of an epoch's indices.
const counting = `
x-data: &data
  source: {generate: {count: 5, fields: {x: {shape: [1], fill: index}, label: {dtype: int64, fill: index}}}}
  stages: [{batch: 1}, prefetch]
data: {train: *data, validation: *data}
model: {layers: [{dense: 5}]}
loss: cross_entropy
metrics: [{expr: {name: seen, value: mean(x)}}]
optimizer: sgd
`

func newTrainer(t *testing.T, set ...string) *train.Run {
	t.Helper()
	request, err := spec.NewRequest("counting.yaml", spec.Options{Set: set, Device: devices.CPU})
	if err != nil {
		t.Fatal(err)
	}
	request.Text = []byte(counting)
	p, err := request.Compile()
	if err != nil {
		t.Fatal(err)
	}
	s, err := session.Open(p, session.Config{Datasets: spec.Datasets})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s.Trainer
}

// hooked is a callback that is just its hooks.
type hooked train.Hooks

func (h hooked) Start(*train.Run) (train.Hooks, error) { return train.Hooks(h), nil }

func add(r *train.Run, h train.Hooks) {
	r.Callbacks = append(r.Callbacks, schema.Component[train.Callback]{Kind: "test", Value: hooked(h)})
}

// history gives each epoch's last step, its mean index, and whether it was validated.
func history(r *train.Run) (epochs []string) {
	for _, e := range r.Progress.History {
		seen, _ := e.Metrics.Get("seen")
		_, validated := e.Metrics.Get("val_loss")
		epochs = append(epochs, fmt.Sprintf("%d %.3g %v", e.Step, seen, validated))
	}
	return epochs
}

func TestWhatMakesAnEpoch(t *testing.T) {
	for section, want := range map[string][]string{
		"{epochs: 2}":                      {"5 2 true", "10 2 true"},
		"{epochs: 2, accumulate: 2}":       {"3 2 true", "6 2 true"},                 // The last step of a pass is short.
		"{epochs: 3, steps_per_epoch: 2}":  {"2 0.5 true", "4 2.5 true", "6 2 true"}, // Samples 0 1, 2 3, and 4 0.
		"{epochs: 3, validation_every: 2}": {"5 2 false", "10 2 true", "15 2 true"},
	} {
		r := newTrainer(t, "train="+section)
		if err := r.Fit(t.Context(), nil); err != nil || !slices.Equal(history(r), want) {
			t.Errorf("%s gives the epochs %q and the error %v, want %q", section, history(r), err, want)
		}
	}
}

func TestEachHookOfAllCallbacksComesBeforeTheNextHook(t *testing.T) {
	r := newTrainer(t, "train={epochs: 9, steps_per_epoch: 1}")
	var calls []string
	for _, name := range []string{"a", "b"} {
		note := func(hook string) func() error {
			return func() error {
				calls = append(calls, name+"."+hook)
				return nil
			}
		}
		add(r, train.Hooks{
			Step: note("step"), End: note("end"), Close: note("close"),
			Epoch: func(record.Epoch) error {
				r.Stop()
				return note("epoch")()
			},
			Written: func(record.Epoch) error { return note("written")() },
		})
	}
	const want = "a.step b.step a.epoch b.epoch a.written b.written a.end b.end a.close b.close"
	if err := r.Fit(t.Context(), nil); err != nil || strings.Join(calls, " ") != want {
		t.Errorf("got the calls %q and the error %v, want %s", calls, err, want)
	}
}

func TestAnInterruptedRunResumesAtItsNextBatchWithItsCallbacksState(t *testing.T) {
	dir, steps := folder.Folder(t.TempDir()), 0
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	first := newTrainer(t)
	first.Folder = dir
	add(first, train.Hooks{State: &steps, Step: func() error {
		if steps++; steps == 3 {
			cancel()
		}
		return nil
	}})
	if err := first.Fit(ctx, nil); !train.Interrupted(err) {
		t.Fatalf("got the error %v", err)
	}
	saved, err := checkpoint.Full(dir).Newest(first.Log)
	if err != nil {
		t.Fatal(err)
	}
	second, restored := newTrainer(t), 0
	add(second, train.Hooks{State: &restored})
	if err := second.Fit(t.Context(), saved); err != nil || restored != 3 || second.Timing.Samples != 2 || !slices.Equal(history(second), []string{"5 2 true"}) {
		t.Errorf("with the state %d it trained on %d samples, to the epochs %q and the error %v", restored, second.Timing.Samples, history(second), err)
	}
}

func TestALabelOutsideTheClassesStopsTrainingBeforeItsStep(t *testing.T) {
	r := newTrainer(t, "model.layers.0.dense=3")
	closed := false
	add(r, train.Hooks{End: func() error { return errors.New("End was called") }, Close: func() error {
		closed = true
		return nil
	}})
	err := r.Fit(t.Context(), nil)
	if err == nil || !strings.Contains(err.Error(), "the label of sample 3 holds 3") || strings.Contains(err.Error(), "End") || r.Progress.Steps != 3 || !closed {
		t.Errorf("after %d steps, with Close called: %v, the error is %v", r.Progress.Steps, closed, err)
	}
}
