package pipeline_test

import (
	"path/filepath"
	"testing"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

func TestExportKnowsTheKindsThatWereAddedFromGo(t *testing.T) {
	const spec = "data: {train: {source: {line: 2}, stages: [{batch: 4}]}}\nmodel: [{dense: 1}]\nloss: mse\noptimizer: sgd"
	dir, o := t.TempDir(), pipeline.Options{Device: "cpu", Kinds: schema.Catalog{stages.NewSource[line]("line", "")}}
	plan, err := pipeline.CompileText("line.yaml", []byte(spec), o)
	if err == nil {
		_, err = plan.Run(t.Context(), pipeline.RunOptions{Out: dir})
	}
	if err == nil {
		_, err = pipeline.Export(dir, filepath.Join(dir, "line.onnx"), o)
	}
	if err != nil {
		t.Fatal(err)
	}
}
