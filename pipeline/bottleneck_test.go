package pipeline_test

import (
	"testing"
	"time"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// sluggish is a source on slow storage.
type sluggish struct{ line }

func (s sluggish) Read(index int, fields []stages.Tensor) error {
	time.Sleep(20 * time.Millisecond)
	return s.line.Read(index, fields)
}

// In each case one part takes about a thousand times as long as the others, so a busy machine does not change the answer.
func TestTheSlowPartIsNamed(t *testing.T) {
	const spec = `
data:
  train:
    source: {line: 1}
    stages: [{map: {ops: [{rescale: 2}, identity], workers: 1}}, {batch: 2}, {prefetch: 2}]
train: {step_time: 20us}
`
	kinds := schema.Catalog{stages.NewSource[line]("line", ""), stages.NewSource[sluggish]("sluggish", "")}
	for want, set := range map[string][]string{
		"source sluggish": {"data.train.source={sluggish: 1}"},
		"op delay":        {"data.train.stages.0.map.ops.1={delay: 20ms}"},
		"step_time":       {"train.step_time=40ms"},
		"model":           {"train.step_time=null", "model.layers=[{dense: 2048}, {dense: 2048}, {dense: 1}]", "loss=mse", "optimizer=adam", "train.epochs=3"},
	} {
		plan, err := pipeline.CompileText("slow.yaml", []byte(spec), pipeline.Options{Set: set, Device: "cpu", Kinds: kinds})
		if err != nil {
			t.Fatal(err)
		}
		if summary := runIn(plan); summary.Bottleneck != want {
			t.Errorf("the bottleneck is %q, want %q: %s", summary.Bottleneck, want, summary.Suggestion)
		}
	}
}
