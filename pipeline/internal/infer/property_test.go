package infer_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
	"github.com/pipe/pipe/pipeline/internal/tooltest"
)

var seeds = flag.Int("seeds", 24, "how many random specs to take through every command")

func TestEveryCommandAgreesOnARandomSpec(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			newJourney(t, seed).travel()
		})
	}
}

func TestONNXRuntimeAgreesOnRandomSpecs(t *testing.T) {
	python, args := tooltest.Python(t, "onnx, onnxruntime"), []string{filepath.FromSlash("../onnx/testdata/compare.py")}
	var limits []float64
	for seed := range min(*seeds, 10) {
		j := newJourney(t, seed)
		args, limits = append(args, j.travel().Path()), append(limits, j.tolerance())
	}
	var distances []float64
	python(&distances, args...)
	for seed, limit := range limits {
		if distances[seed] > limit {
			t.Errorf("with seed %d the outputs differ by %g", seed, distances[seed])
		}
	}
}

// journey takes one random spec through every command.
type journey struct {
	t       *testing.T
	project pipetest.Project
	drawn   *drawer
}

func newJourney(t *testing.T, seed int) journey {
	p := pipetest.At(t, t.TempDir())
	d := &drawer{rand: rand.New(rand.NewPCG(uint64(seed), 0)), project: p}
	spec := d.spec()
	t.Log("\n" + spec)
	p.Check(os.WriteFile(p.Path("spec.yaml"), []byte(spec), 0o666))
	return journey{t, p, d}
}

// tolerance is for outputs that were computed in different ways. bfloat16 keeps 8 bits of each activation.
func (j journey) tolerance() float64 {
	if j.drawn.half {
		return 0.1
	}
	return 1e-4
}

// travel gives the folder of a run, or of its last fold, with all that the script for onnxruntime reads.
func (j journey) travel() pipetest.Project {
	t, p, options := j.t, j.project, pipeline.Options{Device: "cpu"}
	_, err := pipeline.Validate(p.Path("spec.yaml"), options)
	p.Check(err)
	if plan := p.Explain(); !plan.Fits || plan.Parameters == 0 {
		t.Errorf("the plan has %d parameters, and fits: %v", plan.Parameters, plan.Fits)
	}
	whole, err := j.run(t.Context(), pipeline.RunOptions{Out: p.Path("whole")})
	p.Check(err)

	// The same run in parts: training is stopped and resumed, and the test and the predictions are added to it.
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, err = j.run(ctx, pipeline.RunOptions{Out: p.Path("parts"), Only: "train", Progress: func(at pipeline.Progress) {
		if at.Epoch == 2 {
			stop()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("the run that was stopped gave %v", err)
	}
	var parts *pipeline.Summary
	for _, o := range []pipeline.RunOptions{{Only: "train", Resume: true}, {Only: "test"}, {Only: "predict"}} {
		o.Out = p.Path("parts")
		parts, err = j.run(t.Context(), o)
		p.Check(err)
	}
	if whole.ChosenWeights == "" || parts.ChosenWeights != whole.ChosenWeights || parts.BestEpoch != whole.BestEpoch {
		t.Errorf("the whole run chose %q of epoch %d, and its parts %q of epoch %d", whole.ChosenWeights, whole.BestEpoch, parts.ChosenWeights, parts.BestEpoch)
	}

	fold := ""
	if j.drawn.folds > 0 {
		fold = fmt.Sprint("fold-", j.drawn.folds-1)
	}
	run, other := pipetest.At(t, p.Path("whole", fold)), pipetest.At(t, p.Path("parts", fold))
	pipetest.Result{Project: run}.WantSameBits(pipetest.Result{Project: other})
	if !pipetest.Near(other.LoadArray("output.npy").Float32s(), run.LoadArray("output.npy").Float32s(), j.tolerance()) {
		t.Error("--only predict gives other outputs than the whole run")
	}

	// The stored spec has what the fold measured, and the test set holds the predicted samples in the source's order.
	batches, err := pipeline.Peek(t.Context(), run.Path("spec.yaml"), options, "test", drawnSamples)
	p.Check(err)
	p.Check(pipeline.SaveElements(run.Path("inputs.npz"), batches))
	loss := j.lossOf(run.LoadArray("output.npy"), batches)
	for _, summary := range []*pipeline.Summary{whole, parts} {
		metrics := summary.Metrics
		if j.drawn.folds > 0 {
			metrics = summary.Folds[j.drawn.folds-1]
		}
		if tested, _ := metrics.Get("test_loss"); math.Abs(tested-loss) > j.tolerance()/10 {
			t.Errorf("in %s test_loss is %v, but the predictions have a loss of %v", summary.Dir, tested, loss)
		}
	}
	j.checkExport(run)
	return run
}

func (j journey) run(ctx context.Context, o pipeline.RunOptions) (*pipeline.Summary, error) {
	plan, err := pipeline.CompileFor(j.project.Path("spec.yaml"), pipeline.Options{Device: "cpu"}, o)
	if err != nil {
		return nil, err
	}
	return plan.Run(ctx, o)
}

// lossOf computes the spec's loss from saved outputs, and the labels of some batches.
func (j journey) lossOf(outputs tensor.Tensor, batches []pipeline.Element) (mean float64) {
	var labels []float64
	for _, batch := range batches {
		labels = append(labels, pipeline.Values(batch.Fields[slices.IndexFunc(batch.Fields, func(f pipeline.Field) bool { return f.Name == "label" })])...)
	}
	rows := slices.Collect(slices.Chunk(pipeline.Values(pipeline.Field{Tensor: outputs}), outputs.Shape.Last()))
	if len(rows) != len(labels) {
		j.t.Fatalf("there are %d predictions for %d labels", len(rows), len(labels))
	}
	for i, row := range rows {
		var loss float64
		switch label := labels[i]; j.drawn.loss {
		case "mse":
			loss = (row[0] - label) * (row[0] - label)
		case "mae":
			loss = math.Abs(row[0] - label)
		case "binary_cross_entropy":
			loss = math.Log1p(math.Exp(row[0])) - label*row[0]
		default:
			for _, logit := range row {
				loss += math.Exp(logit - row[int(label)])
			}
			loss = math.Log(loss)
		}
		mean += loss / float64(len(rows))
	}
	return mean
}

// checkExport wants the file to hold the weights that give the run's predictions.
func (j journey) checkExport(run pipetest.Project) {
	exported, err := pipeline.Export(run.Path(), run.Path("model.onnx"), pipeline.Options{})
	run.Check(err)
	file := []byte(run.Read("model.onnx"))
	for name, values := range pipetest.At(j.t, exported.Weights).Tensors("") {
		if !bytes.Contains(file, tensor.Bytes(values)) {
			j.t.Errorf("the exported file does not hold %s", name)
		}
	}
	again := run.RunWith(pipeline.RunOptions{Out: j.project.Path("again"), Only: "predict"}, "predict.weights="+exported.Weights)
	saved := again.Predictions
	if j.drawn.folds > 0 {
		saved = again.Path(filepath.Base(run.Path()), "output.npy")
	}
	if !pipetest.Near(pipetest.At(j.t, saved).LoadArray("").Float32s(), run.LoadArray("output.npy").Float32s(), j.tolerance()) {
		j.t.Errorf("the exported weights, from %s, do not give the run's predictions", exported.Weights)
	}
}
