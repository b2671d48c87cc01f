package pretrained_test

import (
	"os"
	"testing"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

// runAgain runs a project's spec in the folder of an earlier run, as pipe run does.
func runAgain(p pipetest.Project, o pipeline.RunOptions, set ...string) (pipetest.Result, error) {
	plan, err := pipeline.CompileFor(p.Path("spec.yaml"), pipeline.Options{Set: set, Device: "cpu"}, o)
	if err != nil {
		return pipetest.Result{}, err
	}
	summary, err := plan.Run(p.T.Context(), o)
	return pipetest.Result{Project: pipetest.At(p.T, o.Out), Summary: summary}, err
}

func TestARunResumesPredictsAndExportsOnceTheModelHasGone(t *testing.T) {
	for _, name := range []string{"resnet18", "LlamaForCausalLM"} {
		t.Run(name, func(t *testing.T) {
			m := tinyModel(t, name)
			p := m.project(t)
			whole, first := p.Run("train.epochs=2"), p.Run("callbacks=checkpoint")
			p.Check(os.RemoveAll(p.Path("model")))

			_, err := runAgain(p, pipeline.RunOptions{Out: first.Dir, Only: "predict"}, "predict.save=again.npy")
			if p.Check(err); first.Read("again.npy") != first.Read("y.npy") {
				t.Error("the predictions differ")
			}
			_, err = pipeline.Export(first.Dir, p.Path("model.onnx"), pipeline.Options{})
			p.Check(err)
			resumed, err := runAgain(p, pipeline.RunOptions{Out: first.Dir, Resume: true}, "train.epochs=2")
			p.Check(err)
			resumed.WantSameBits(whole)
		})
	}
}

func TestARunThatOnlyPredictsKeepsThePublishedWeights(t *testing.T) {
	m := tinyModel(t, "GPT2LMHeadModel")
	p := m.project(t)
	first := p.Run(untrained...)
	p.Check(os.RemoveAll(p.Path("model")))
	p.Check(os.Remove(first.Path("y.npy")))
	again, err := runAgain(p, pipeline.RunOptions{Out: first.Dir, Only: "predict"}, untrained...)
	p.Check(err)
	wantOutputs(again, m.Before, 5e-5)
	_, err = pipeline.Export(first.Dir, p.Path("model.onnx"), pipeline.Options{})
	p.Check(err)
}

func TestARunThatMustStartAgainNeedsTheSameModel(t *testing.T) {
	m := tinyModel(t, "LlamaModel")
	p := m.project(t)
	first := p.Run()
	m.Config["rms_norm_eps"] = 0.1
	p.Check(folder.WriteJSON(p.Path("model", "config.json"), m.Config))
	_, err := runAgain(p, pipeline.RunOptions{Out: first.Dir, Resume: true}, "train.epochs=2")
	pipetest.WantError(t, err, "has changed since the run began; put the model back, or start a new run")

	p.Check(os.RemoveAll(p.Path("model")))
	_, err = runAgain(p, pipeline.RunOptions{Out: first.Dir, Resume: true}, "train.epochs=2")
	pipetest.WantError(t, err, "has gone, and the run has no checkpoint to carry on from")
}

func TestTheStoredSpecNamesTheSameFolderHoweverItWasWritten(t *testing.T) {
	for _, model := range []string{
		"vars: {m: model}\nmodel: [{pretrained: {from: $m, name: $m}}]",
		"vars: {m: del}\nmodel: [{pretrained: './mo${m}'}]",
		"vars: {m: model, layer: {pretrained: $m}}\nmodel: [$layer]",
		"model: {layers: [{tower: model}], blocks: {tower: {params: [which], layers: [{pretrained: $which}]}}}",
	} {
		p := tinyModel(t, "LlamaModel").project(t)
		p.Check(folder.WriteBytes(p.Path("spec.yaml"), []byte(model+`
data: {predict: {source: {arrays: {x: x.npy}}, stages: [{batch: 3}]}}
predict: {save: y.npy}`)))
		first := p.Run()
		if again := first.Run(); again.Read("y.npy") != first.Read("y.npy") {
			t.Errorf("the stored spec predicts something else:\n%s", first.Read("spec.yaml"))
		}
		_, err := runAgain(p, pipeline.RunOptions{Out: first.Dir, Only: "predict"}, "predict.save=again.npy")
		p.Check(err)
	}
}
