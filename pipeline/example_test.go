package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"time"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// runIn runs a plan in a folder that it then removes.
func runIn(plan *pipeline.Plan) *pipeline.Summary {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	summary, err := plan.Run(context.Background(), pipeline.RunOptions{Out: dir})
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	return summary
}

func ExampleCompile() {
	plan, err := pipeline.Compile("../examples/mesh.yaml", pipeline.Options{Set: []string{"train.epochs=3"}, Device: "cpu"})
	if err != nil {
		log.Fatal(err)
	}
	summary := runIn(plan)
	fmt.Println(summary.Status, summary.Steps, summary.Device)
	// Output: completed 24 cpu:0,cpu:1,cpu:2,cpu:3
}

func ExampleSpecError() {
	_, err := pipeline.CompileText("typo.yaml", []byte("data: {train: {source: {shapes: 10}, stages: [shufle]}}"), pipeline.Options{})
	if faults, ok := errors.AsType[*pipeline.SpecError](err); ok {
		fmt.Println(faults.Errors[0].Column, faults.Errors[0].Message)
	}
	// Output: 47 unknown stage "shufle"; did you mean "shuffle"?
}

func ExampleCompare() {
	result, err := pipeline.Compare(context.Background(), []string{"../examples/mesh.yaml"}, pipeline.Options{Device: "cpu"},
		pipeline.CompareOptions{Prefetch: []string{"none", "host:2"}, Trials: 2, TrialTime: time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.SameBatches, result.Variants[1].Name)
	// Output: true host:2
}

// line is a source of points on y = slope·x.
type line struct {
	Slope float32 `spec:"slope,required" doc:"What y is, as a multiple of x."`
}

func (line) Describe() ([]stages.SampleField, int, error) {
	number := stages.Type{DType: stages.Float32, Shape: []int{1}}
	return []stages.SampleField{{Name: "x", Type: number}, {Name: "y", Type: number}}, 16, nil
}

func (l line) Read(index int, fields []stages.Tensor) error {
	x := float32(index) / 8
	stages.Elements[float32](fields[0])[0], stages.Elements[float32](fields[1])[0] = x, l.Slope*x
	return nil
}

// This loop fits y = slope·x by gradient descent, and leaves the loading, shuffling and batching to the plan.
func ExamplePlan_Batches() {
	plan, err := pipeline.CompileData("line.yaml", []byte(`
data:
  train:
    source: {line: 2}
    stages: [shuffle, {batch: 4}, prefetch]
`), pipeline.Options{Kinds: schema.Catalog{stages.NewSource[line]("line", "Points on a line.")}})
	if err != nil {
		log.Fatal(err)
	}
	var slope float32
	for epoch := range 10 {
		for batch, err := range plan.Batches(context.Background(), "train", epoch) {
			if err != nil {
				log.Fatal(err)
			}
			// These are the batch's own memory, which is filled again after this turn of the loop.
			x, y := stages.Elements[float32](batch.Fields[0].Tensor), stages.Elements[float32](batch.Fields[1].Tensor)
			var gradient float32
			for i := range x {
				gradient += 2 * (slope*x[i] - y[i]) * x[i] / float32(len(x))
			}
			slope -= 0.1 * gradient
		}
	}
	fmt.Printf("slope: %.2f\n", slope)
	// Output: slope: 2.00
}

// shift is an op that adds a number.
type shift struct {
	By float32 `spec:"by" default:"1"`
}

func (shift) Output(in stages.Type) (stages.Type, error) {
	if in.DType != stages.Float32 {
		return in, fmt.Errorf("needs float32, not %v; add a cast", in.DType)
	}
	return in, nil
}

func (s shift) Apply(dst, src stages.Tensor) error {
	for i, value := range stages.Elements[float32](src) {
		stages.Elements[float32](dst)[i] = value + s.By
	}
	return nil
}

// goodEnough is a callback that stops training at a loss.
type goodEnough struct {
	Loss float64 `spec:"loss,required" min:"0"`
}

func (g goodEnough) AfterEpoch(_ string, epochs []pipeline.Epoch) (bool, error) {
	loss, _ := epochs[len(epochs)-1].Metrics.Get("loss")
	return loss < g.Loss, nil
}

func Example_ownKinds() {
	plan, err := pipeline.CompileText("line.yaml", []byte(`
data:
  train:
    source: {line: 2}
    stages: [{map: [{shift: {by: 3, field: y}}]}, {batch: 4}]
model: {layers: [{dense: 1}]}
loss: mse
metrics: [{expr: {name: intercept, value: mean(output - 2 * x)}}]
optimizer: {sgd: 0.1}
train: {epochs: 1000}
callbacks: [{good_enough: 1e-6}]
`), pipeline.Options{Device: "cpu", Kinds: schema.Catalog{
		stages.NewSource[line]("line", "Points on a line."),
		stages.NewOp[shift]("shift", "Adds a number."),
		pipeline.NewCallback[goodEnough]("good_enough", "Stops at a loss."),
	}})
	if err != nil {
		log.Fatal(err)
	}
	summary := runIn(plan)
	intercept, _ := summary.Metrics.Get("intercept")
	fmt.Printf("stopped early: %v; intercept: %.2f\n", summary.StoppedEarly, intercept)
	// Output: stopped early: true; intercept: 3.00
}

// stretch is an augmentation that multiplies all of its fields by one random factor.
type stretch struct {
	Most float32 `spec:"most,required" min:"1"`
}

func (stretch) Output(in []stages.SampleField) (out []stages.Type, _ error) {
	for _, field := range in {
		if field.Type.DType != stages.Float32 {
			return nil, fmt.Errorf("needs float32, but %s is %v; add a cast", field.Name, field.Type.DType)
		}
		out = append(out, field.Type)
	}
	return out, nil
}

func (s stretch) Apply(dst, src []stages.Tensor, random *rand.Rand) error {
	factor := 1 + (s.Most-1)*random.Float32()
	for field := range src {
		for i, value := range stages.Elements[float32](src[field]) {
			stages.Elements[float32](dst[field])[i] = value * factor
		}
	}
	return nil
}

// A random op gets several fields and a seeded generator. Here each pass moves the point (1, 2) along its line, to a
// place that is the same in every run.
func Example_randomOp() {
	plan, err := pipeline.CompileData("line.yaml", []byte(`
data:
  train:
    source: {line: 2}
    stages: [{skip: 8}, {take: 1}, {map: [{stretch: {most: 3, field: [x, y]}}]}, {batch: 1}]
`), pipeline.Options{Kinds: schema.Catalog{
		stages.NewSource[line]("line", "Points on a line."),
		stages.NewRandomOp[stretch]("stretch", "Multiplies by a random factor."),
	}})
	if err != nil {
		log.Fatal(err)
	}
	for _, pass := range []int{0, 1, 0} {
		for batch, err := range plan.Batches(context.Background(), "train", pass) {
			if err != nil {
				log.Fatal(err)
			}
			fmt.Printf("pass %d: %.2f %.2f\n", pass, stages.Elements[float32](batch.Fields[0].Tensor), stages.Elements[float32](batch.Fields[1].Tensor))
		}
	}
	// Output:
	// pass 0: [1.43] [2.86]
	// pass 1: [1.90] [3.80]
	// pass 0: [1.43] [2.86]
}
