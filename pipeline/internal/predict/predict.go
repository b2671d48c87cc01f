// Package predict runs a dataset through a model in inference mode, and saves the outputs or measures their speed. It
// cuts images that are too large into tiles, as MONAI's sliding-window inference does.
package predict

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Spec is the predict section.
type Spec struct {
	schema.Place
	Save      string     `spec:"save" doc:"A .npy, .csv or .tif file, or a folder for PNGs. A relative path starts at the run folder."`
	Ops       stages.Ops `spec:"ops" doc:"Applied to each sample's field output before it is saved."`
	Weights   Weights    `spec:"weights" doc:"best, last or a path. Default: the best checkpoint if there is one."`
	Tile      *Tile      `spec:"tile" doc:"Predicts large images piece by piece."`
	Benchmark bool       `spec:"benchmark" doc:"Warms up, then measures throughput and latency."`
}

// Weights chooses the weights to predict with.
type Weights struct {
	Choice Choice
	Path   schema.Path
}

// Forms implements schema.Union.
func (w *Weights) Forms() []any { return []any{&w.Choice, &w.Path} }

// Choice names weights of the run itself.
type Choice string

// The choices.
const (
	Best Choice = "best"
	Last Choice = "last"
)

func (Choice) Choices() []string { return []string{string(Best), string(Last)} }

func (c *Choice) UnmarshalText(text []byte) error {
	if *c = Choice(text); *c != Best && *c != Last {
		*c = ""
		return fmt.Errorf("%q is neither best nor last", text)
	}
	return nil
}

// Job is a Spec that has been checked against a model's output.
type Job struct {
	spec   *Spec
	ops    *stages.Transform
	format format
}

// Compile checks a spec for an output of one sample's shape. It gives nil after a fault.
func Compile(spec *Spec, output tensor.Shape, env stages.Env, faults *schema.Faults) *Job {
	job := &Job{spec: spec}
	job.ops = stages.CompileOps(spec.Ops, "output", tensor.Type{DType: tensor.Float32, Shape: output}, env, faults)
	switch at := spec.At("save"); {
	case job.ops == nil:
		return nil
	case spec.Save == "" && len(spec.Ops) > 0:
		faults.Errorf(spec.At("ops"), "ops work on what is saved, but nothing is; add save")
	case spec.Save == "":
	case strings.Contains(spec.Save, "://"):
		faults.Errorf(at, "paths that start with a scheme are reserved; give a file's path")
	default:
		var err error
		if job.format, err = formatOf(spec.Save); err != nil {
			faults.Errorf(at, "%v", err)
		} else if err := job.format.check(job.ops.Type()); err != nil {
			faults.Errorf(at, "%v; a .npy file takes any type", err)
		}
	}
	return job
}

// Path gives where the predictions go.
func (s *Spec) Path(f folder.Folder) string {
	if filepath.IsAbs(s.Save) {
		return s.Save
	}
	return f.Path(s.Save)
}

// Write predicts each sample once, and saves the results. It counts them. The classes name the outputs, and may be nil.
func (j *Job) Write(ctx context.Context, run *train.Run, path string, classes []string) (samples int, err error) {
	w, err := j.format.create(path, classes)
	if err != nil {
		return 0, err
	}
	err = j.each(ctx, run, nil, func(index int, output tensor.Tensor) error {
		result, err := j.ops.Apply(ctx, index, output)
		if err != nil {
			return err
		}
		samples++
		return w.write(prediction{run.Data[step.Predict].SampleName(index), output, result})
	})
	if err == nil && samples == 0 {
		err = errNoSamples
	}
	return samples, w.finish(err)
}

// each makes one pass, and gives f the output for each sample, in order. The stopwatch may be nil.
func (j *Job) each(ctx context.Context, run *train.Run, watch *stopwatch, f func(index int, output tensor.Tensor) error) error {
	var next mesh.Batches
	var sink mesh.Sink
	if j.spec.Tile != nil {
		tiler, err := newTiler(ctx, j.spec.Tile, run, f)
		if err != nil {
			return err
		}
		defer tiler.images.Close()
		next, sink = tiler.next, tiler.join
	} else {
		reader, err := run.Read(ctx, step.Predict, stages.Options{Passes: 1})
		if err != nil {
			return err
		}
		defer reader.Close()
		next, sink = reader.Next, func(indices []int, output tensor.Tensor) error {
			for i, index := range indices {
				if err := f(index, output.Row(i)); err != nil {
					return err
				}
			}
			return nil
		}
	}
	if watch != nil {
		next, sink = watch.wrap(next, sink)
	}
	phase := run.Programs.Phase(step.Predict)
	if err := run.Mesh.Run(ctx, phase, next, sink); err != nil {
		return err
	}
	return run.CheckNumerics(phase)
}
