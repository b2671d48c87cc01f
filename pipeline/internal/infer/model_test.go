package infer_test

import (
	"testing"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/infer"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/schema"
)

func TestWeightsFallBackFromTheBestToTheLastToTheInitial(t *testing.T) {
	m := &infer.Model{Folder: folder.Folder(t.TempDir()), Network: model.New(new(model.Spec), 0, nil, new(schema.Faults))}
	choices := []predict.Weights{{}, {Choice: predict.Best}, {Choice: predict.Last}, {Path: "own.safetensors"}}
	for _, c := range []struct {
		added string
		want  []infer.Origin
	}{
		{folder.Spec, []infer.Origin{infer.Initial, infer.Initial, infer.Initial, infer.Named}},
		{folder.Weights, []infer.Origin{infer.Last, infer.Last, infer.Last, infer.Named}},
		{folder.Best, []infer.Origin{infer.Best, infer.Best, infer.Last, infer.Named}},
	} {
		if err := folder.WriteBytes(m.Folder.Path(c.added), nil); err != nil {
			t.Fatal(err)
		}
		for i, choice := range choices {
			if _, origin := m.Weights(choice); origin != c.want[i] {
				t.Errorf("once there is %s, %+v gives origin %d, want %d", c.added, choice, origin, c.want[i])
			}
		}
	}
}

func TestOnlyTestLeavesPredictingOut(t *testing.T) {
	p := pipetest.New(t, pipetest.Overshoot+"predict: {save: out.npy}")
	data := "{source: {generate: {count: 1, fields: {x: {shape: [1], fill: ones}}}}, stages: [{batch: 1}]}"
	set := []string{"data.test=" + data, "data.predict=" + data}
	o := pipeline.RunOptions{Out: p.Path("run"), Only: "train"}
	p.RunWith(o, set...)
	o.Only = "test"
	plan, err := pipeline.CompileFor(p.Path("spec.yaml"), pipeline.Options{Set: set, Device: "cpu"}, o)
	p.Check(err)
	summary, err := plan.Run(t.Context(), o)
	p.Check(err)
	if miss, _ := summary.Metrics.Get("test_miss"); miss != 6 || summary.Predictions != "" {
		t.Errorf("test_miss is %v, and the predictions are in %q", miss, summary.Predictions)
	}
}
