package peek_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

// measured has a split, a measured mean, a cache and a random op. Its model never learns, and its metric is the mean of
// the cubes of the values that it was given.
const measured = `
data:
  train:
    source: {generate: {count: 40, fields: {x: {shape: [4, 4, 1], fill: normal}}}}
    stages: [{map: [{rescale: 9}, normalize]}, cache, shuffle, {map: [{random_brightness: 0.5}]}, {batch: 4}, prefetch]
  validation:
    stages: [{map: [{rescale: 9}, normalize]}, {batch: 4}]
model: {layers: [{dense: 1}]}
loss: {mse: {target: x}}
metrics: [{expr: {name: cubes, value: mean(x * x * x)}}]
optimizer: {sgd: 0}
train: {epochs: 3, validation_split: 0.2}
`

// readPass gives the samples and the values of a pass, and spoils each batch's memory once it has read it.
func readPass(t *testing.T, plan *pipeline.Plan, dataset string, pass int) (samples []string, values []float64) {
	t.Helper()
	for batch, err := range plan.Batches(t.Context(), dataset, pass) {
		if err != nil {
			t.Fatal(err)
		}
		samples, values = append(samples, batch.Samples...), append(values, pipeline.Values(batch.Fields[0])...)
		clear(batch.Fields[0].Data)
	}
	return samples, values
}

func TestBatchesAreThoseOfARun(t *testing.T) {
	p := pipetest.New(t, measured)
	run, plan := p.Run(), p.Compile()
	for _, c := range [][2]string{{"validation", "val_cubes"}, {"train", "cubes"}} { // Validation must measure data.train by itself.
		var cubes []float64
		for pass := range 3 {
			_, values := readPass(t, plan, c[0], pass)
			mean := 0.0
			for _, v := range values {
				mean += v * v * v / float64(len(values))
			}
			cubes = append(cubes, mean)
		}
		if want := run.Column(c[1]); !pipetest.Near(cubes, want, 1e-5) {
			t.Errorf("the passes of data.%s give %v, and the epochs of a run %v", c[0], cubes, want)
		}
	}

	summary, err := plan.Run(t.Context(), pipeline.RunOptions{Out: p.Path("after")})
	p.Check(err)
	run.WantSameBits(pipetest.Result{Project: pipetest.At(t, summary.Dir)})
}

func TestASpecWithoutAModelGivesTheSameBatches(t *testing.T) {
	p := pipetest.New(t, measured)
	compile := func(set ...string) (*pipeline.Plan, error) {
		set = append(set, "model=null", "loss=null", "metrics=null", "optimizer=null")
		return pipeline.CompileData(p.Path("spec.yaml"), nil, pipeline.Options{Set: set})
	}
	plan, err := compile()
	p.Check(err)
	for _, dataset := range []string{"train", "validation"} {
		_, got := readPass(t, plan, dataset, 1)
		if _, want := readPass(t, p.Compile(), dataset, 1); !slices.Equal(got, want) {
			t.Errorf("data.%s differs", dataset)
		}
	}

	_, runErr := plan.Run(t.Context(), pipeline.RunOptions{Out: p.Path("run")})
	_, explainErr := plan.Explain(t.Context(), false)
	_, saveErr := plan.SaveKernels(p.Path("kernels"))
	for _, err := range []error{runErr, explainErr, saveErr} {
		pipetest.WantError(t, err, "only gives Batches")
	}
	for set, want := range map[string]string{
		"train.folds=2": "keep one", "data.train=null": "there is no data.train", "data.validation=null": "need stages of their own",
	} {
		_, err := compile(set)
		pipetest.WantError(t, err, want)
	}
}

func TestLoopsCanBeNested(t *testing.T) {
	plan := pipetest.New(t, measured).Compile()
	var seen []string
	for batch, err := range plan.Batches(t.Context(), "train", 0) {
		if err != nil {
			t.Fatal(err)
		}
		before := pipeline.Values(batch.Fields[0])
		if readPass(t, plan, "train", 1); !slices.Equal(pipeline.Values(batch.Fields[0]), before) {
			t.Error("the inner loop changed the outer one's batch")
		}
		seen = append(seen, batch.Samples...)
	}
	held, _ := readPass(t, plan, "validation", 0)
	if all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(seen, held)))); len(seen) != 32 || len(held) != 8 || len(all) != 40 {
		t.Errorf("the split is %v and %v", seen, held)
	}
}

func TestNoGoroutineOutlivesALoop(t *testing.T) {
	plan := pipetest.New(t, measured).Compile("data.train.stages.2=repeat", "train.steps_per_epoch=2")
	before := goleak.IgnoreCurrent()
	for _, ending := range []string{"break", "panic", "cancel"} {
		var got []string
		func() {
			ctx, cancel := context.WithCancel(t.Context())
			t.Cleanup(cancel) // not before the check below
			defer func() { got = append(got, fmt.Sprint("recovered ", recover())) }()
			for _, err := range plan.Batches(ctx, "train", 0) {
				if got = append(got, fmt.Sprint(err)); ending == "break" {
					break
				} else if ending == "panic" {
					panic("mine")
				}
				cancel()
			}
		}()
		want := map[string]string{
			"break": "[<nil> recovered <nil>]", "panic": "[<nil> recovered mine]", "cancel": "[<nil> context canceled recovered <nil>]",
		}[ending]
		if fmt.Sprint(got) != want {
			t.Errorf("a loop that ends by %s saw %v, want %s", ending, got, want)
		}
		goleak.VerifyNone(t, before)
	}
}

// errorsOf reads a pass to its end, and counts the elements.
func errorsOf(t *testing.T, plan *pipeline.Plan, dataset string, pass int) (elements int, all error) {
	for _, err := range plan.Batches(t.Context(), dataset, pass) {
		if all = errors.Join(all, err); err == nil {
			elements++
		}
	}
	return elements, all
}

func TestAWrongCallIsAnError(t *testing.T) {
	plan := pipetest.New(t, measured).Compile()
	_, err := errorsOf(t, plan, "trian", 0)
	pipetest.WantError(t, err, `no data.trian; did you mean "train"?`)
	if _, err = errorsOf(t, plan, "train", -1); !errors.Is(err, pipeline.ErrUsage) {
		t.Errorf("a negative pass gives %v", err)
	}
}

func TestAnUnreadableSampleEndsTheLoopUnlessItIsSkipped(t *testing.T) {
	p := pipetest.New(t, "data: {train: {source: {image_folder: {path: photos}}}}")
	for _, name := range []string{"1", "2", "3"} {
		p.Picture("photos/cat/"+name+".png", tensor.Tensor{Type: tensor.Type{DType: tensor.Uint8, Shape: []int{2, 2, 3}}, Data: make([]byte, 12)})
	}
	skip := []string{"data.train.source.image_folder.on_error=skip"}
	failing, skipping := p.Compile(), p.Compile(skip...)
	strict, err := pipeline.CompileData(p.Path("spec.yaml"), nil, pipeline.Options{Set: skip, Strict: true})
	p.Check(err)
	p.Check(os.Truncate(p.Path("photos/cat/2.png"), 40))

	_, err = errorsOf(t, failing, "train", 0)
	pipetest.WantError(t, err, "2.png")
	if elements, err := errorsOf(t, skipping, "train", 0); elements != 2 || err != nil {
		t.Errorf("skipping gives %d elements and %v", elements, err)
	}
	_, err = errorsOf(t, strict, "train", 0)
	pipetest.WantError(t, err, "allow: [skipped_sample]")
}
