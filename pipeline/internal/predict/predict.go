// Package predict runs a dataset through a model in inference mode, and saves the outputs or measures their speed. It
// cuts images that are too large into tiles, as MONAI's sliding-window inference does.
package predict

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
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
	Weights   Weights    `spec:"weights" doc:"best, last or a path. Default: those that the run chose, which are those of restore_best, else the best checkpoint, else the last."`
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
	// extendsTo is the shape in which each result is saved, if the outputs follow their batches' padded lengths.
	extendsTo tensor.Shape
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
		faults.Errorf(at, "pipe writes only to local files; give a local path, and copy the result from there")
	default:
		var err error
		if job.format, err = formatOf(spec.Save); err != nil {
			faults.Errorf(at, "%v", err)
		} else if err := job.format.check(job.ops.Type()); err != nil {
			faults.Errorf(at, "%v; a .npy file takes any type", err)
		}
	}
	warnOfConstantClass(spec.Ops, output, env, faults)
	return job
}

// warnOfConstantClass finds an argmax over a single channel, as of a binary classifier with one logit.
func warnOfConstantClass(ops stages.Ops, output tensor.Shape, env stages.Env, faults *schema.Faults) {
	for i, op := range ops {
		if op.Kind != "argmax" {
			continue
		}
		before := stages.CompileOps(ops[:i], "output", tensor.Type{DType: tensor.Float32, Shape: output}, env, new(schema.Faults))
		if before != nil && before.Type().Shape.Last() == 1 {
			faults.NamedWarnf(warning.ConstantOutput, op.Place, "argmax over a single channel is always 0; for a classifier with one logit, use threshold: 0")
		}
	}
}

// Path gives where the predictions go.
func (s *Spec) Path(f folder.Folder) string {
	if filepath.IsAbs(s.Save) {
		return s.Save
	}
	return f.Path(s.Save)
}

// Write predicts one pass, and saves a row for each sample, in the source's order. It counts the rows. The classes name
// the outputs, and may be nil.
func (j *Job) Write(ctx context.Context, run *train.Run, path string, classes []string) (rows int, err error) {
	s := &saver{job: j, data: run.Data[step.Predict], previous: -1}
	if s.skips, err = s.data.Skips(ctx); err != nil {
		return 0, err
	}
	if j.extendsTo != nil { // There is an output for each place, so a sample has no one class.
		classes = nil
	}
	if s.writer, err = j.format.create(path, classes); err != nil {
		return 0, err
	}
	err = j.eachInOrder(ctx, run, stages.Options{OnSkip: s.skips.Note}, func(index int, output tensor.Tensor) error { return s.add(ctx, index, output) })
	if err == nil {
		err = s.finish(run.Log)
	}
	return s.rows, s.writer.finish(err)
}

// eachInOrder is each with any shuffle undone. The shuffle still runs, since it decides what a later take keeps.
func (j *Job) eachInOrder(ctx context.Context, run *train.Run, o stages.Options, f func(index int, output tensor.Tensor) error) error {
	if !run.Data[step.Predict].Shuffles() {
		return j.each(ctx, run, o, nil, f)
	}
	outputs, err := newSorter()
	if err != nil {
		return err
	}
	if err := j.each(ctx, run, o, nil, outputs.add); err != nil {
		return err
	}
	return outputs.each(ctx, f)
}

// each makes one pass, and gives f the output for each sample, in the order of the stages. The stopwatch may be nil.
func (j *Job) each(ctx context.Context, run *train.Run, o stages.Options, watch *stopwatch, f func(index int, output tensor.Tensor) error) error {
	o.Passes, o.Logger = 1, run.Log
	var next mesh.Batches
	var sink mesh.Sink
	if j.spec.Tile != nil {
		tiler, err := newTiler(ctx, j.spec.Tile, run, o, f)
		if err != nil {
			return err
		}
		defer tiler.images.Close()
		next, sink = tiler.next, tiler.join
	} else {
		reader, err := run.Read(ctx, step.Predict, o)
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
