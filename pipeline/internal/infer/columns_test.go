package infer_test

import (
	"os"
	"strings"
	"testing"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

func TestATablesMeasuredValuesOutlastItsTrainingData(t *testing.T) {
	p := pipetest.New(t, `
x-fields: &fields {x: {columns: "p*", missing: median}, y: y}
data:
  train: {source: {csv: {path: train.csv, fields: *fields}}, stages: [batch: 3]}
  test: {source: {csv: {path: test.csv, fields: *fields}}, stages: [batch: 3]}
model: [{dense: {units: 1, init: ones, bias: false}}]
loss: mae
optimizer: {sgd: 0}`)
	p.Check(os.WriteFile(p.Path("train.csv"), []byte("p1,p2,y\n1,10,0\n2,,0\n9,30,0\n"), 0o644))
	p.Check(os.WriteFile(p.Path("test.csv"), []byte("p2,p1,y\n,5,0\n"), 0o644))
	r := p.Run()
	p.Check(os.Remove(p.Path("train.csv")))

	o := pipeline.RunOptions{Out: r.Dir, Only: "test"}
	plan, err := pipeline.CompileFor(p.Path("spec.yaml"), pipeline.Options{Device: "cpu"}, o)
	p.Check(err)
	summary, err := plan.Run(t.Context(), o)
	p.Check(err)
	if got := (pipetest.Result{Project: p, Summary: summary}).Metric("test_loss"); got != 25 {
		t.Errorf("got the test loss %v, want 5 + the median of p2, which is 20", got)
	}

	_, err = pipeline.Export(r.Dir, p.Path("model.onnx"), pipeline.Options{})
	p.Check(err)
	if want := `{"x":{"columns":["p1","p2"],"missing":[2,20]}}`; !strings.Contains(p.Read("model.onnx"), want) {
		t.Errorf("the metadata lack %s", want)
	}
}
