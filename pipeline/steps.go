package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// inputs describes the batches of those of the named datasets that the spec has.
func (p *Plan) inputs(names []string, faults *schema.Faults) (inputs []step.Input) {
	for _, name := range names {
		data, written := p.data[name]
		switch {
		case !written:
		case data == nil:
			inputs = append(inputs, step.Input{Name: name, Sizes: []int{1}})
		case name == step.Predict && p.tile() != nil:
			inputs = append(inputs, p.tileInput(0, faults))
		default:
			input := step.Input{Name: name, Fields: data.Fields(), Sizes: data.BatchSizes(), SlotBytes: data.SlotBytes(), Classes: len(data.Classes())}
			if input.Sizes == nil {
				input.Sizes, input.AnySize = []int{data.BatchSize()}, true
			}
			inputs = append(inputs, input)
		}
	}
	return inputs
}

// stepJob describes the programs for some datasets.
func (p *Plan) stepJob(device deviceOptions, datasets []string, faults *schema.Faults) step.Job {
	job := step.Job{Model: p.model, Objective: p.objective, Inputs: p.inputs(datasets, faults), Settings: device.settings(p.model, p.spec.Seed)}
	job.Accumulate = p.spec.Train.Accumulate
	if kind := p.spec.Optimizer.Value; kind != nil && !p.spec.Optimizer.Broken() {
		job.Optimizer = new(kind.Rule())
		if data := p.data[step.Train]; data != nil {
			steps := p.spec.Train.Epochs * p.spec.Train.EpochSteps(cmp.Or(p.passBatches, data.Len()), job.BatchesPerStep())
			if job.Optimizer.Open() {
				job.Optimizer.Span(cmp.Or(p.inheritedSteps, steps))
			}
			if steps > 0 && job.Optimizer.Warmup() >= steps {
				faults.Warnf(job.Optimizer.Rate.At("warmup_steps"), "the run's %d steps end before the warm-up does; shorten it", steps)
			}
		}
	}
	return job
}

// countBatches makes a pass over the training set, if the schedule needs its length and nothing else can tell it.
func (p *Plan) countBatches(ctx context.Context) error {
	data, kind := p.data[step.Train], p.spec.Optimizer.Value
	if kind == nil || !kind.Rule().Open() || data.Len() != stages.Unknown || p.spec.Train.StepsPerEpoch > 0 || p.inheritedSteps > 0 {
		return nil
	}
	p.options.Logger.Info("counting the training set's batches, as the schedule has no decay_steps")
	it, err := data.Open(ctx, stages.Options{Passes: 1, Keep: func(int) bool { return false }})
	if err != nil {
		return err
	}
	defer it.Close()
	for p.passBatches = 0; ; p.passBatches++ {
		if _, err := it.Next(ctx); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (p *Plan) tile() *predict.Tile {
	if p.spec.Predict == nil || p.spec.Predict.At("tile").Broken() || p.spec.Model == nil {
		return nil
	}
	return p.spec.Predict.Tile
}

// tileInput describes tiles of the model's input that are larger than the spec's by extra pixels.
func (p *Plan) tileInput(extra int, faults *schema.Faults) step.Input {
	fields := p.data[step.Predict].Fields()
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	if at := slices.Index(names, p.model.InputField(step.Predict, names, faults)); at >= 0 {
		if shape := fields[at].Type.Shape; len(shape) == 3 && shape.Last() != tensor.Unknown {
			return p.tile().Input(fields[at], extra)
		}
		faults.Errorf(p.tile().Place, "tile cuts images of [height, width, channels], but %s is %v; add a reshape", names[at], fields[at].Type.Shape)
	}
	return step.Input{Name: step.Predict, Sizes: []int{1}}
}

func (p *Plan) compilePredict(compiled *step.Compiled, faults *schema.Faults) {
	spec, phase := p.spec.Predict, compiled.Phase(step.Predict)
	if len(phase.Output) == 0 || phase.Output[0] != phase.Sizes[0] {
		faults.Errorf(spec.Place, "the model gives %v for a batch of %d, so there is no output for each sample; keep axis 0", phase.Output, phase.Sizes[0])
		return
	}
	output := phase.Output[1:]
	if spec.Tile != nil {
		if !p.checkTile(compiled.Job, output, faults) {
			return
		}
		image := p.data[step.Predict].Fields()[slices.IndexFunc(p.data[step.Predict].Fields(), func(f stages.Field) bool {
			return f.Name == phase.Fields[0].Name
		})]
		output = slices.Concat(image.Type.Shape[:2], output[2:])
	}
	p.predict = predict.Compile(spec, p.data[step.Predict], output, p.env(step.Predict), faults)

	if path := spec.Weights.Path; path != "" {
		p.model.CheckFile(&model.WeightsFile{Place: spec.At("weights"), Path: path}, faults)
	}
	if spec.Weights.Choice == predict.Best && p.data[step.Train] != nil && !slices.ContainsFunc(p.spec.Callbacks, callback.SavesBest) {
		faults.Errorf(spec.At("weights"), "nothing saves the best weights; add the callback checkpoint, or use weights: last")
	}
}

// checkTile makes sure that a tile's output is the middle of its input, pixel for pixel. A model that crops and one
// that scales can give the same output, so it tries a larger tile too.
func (p *Plan) checkTile(job step.Job, output tensor.Shape, faults *schema.Faults) bool {
	const extra = 3 * 256 // a multiple of any usual stride
	tile := p.tile()
	job.Inputs, job.Stages, job.SplitAfter = []step.Input{p.tileInput(extra, faults)}, 1, nil
	larger := step.Compile(job, new(schema.Faults))
	switch {
	case len(output) < 2 || larger == nil || !larger.Phases[0].Output[1:].Equal(output.With(0, output[0]+extra).With(1, output[1]+extra)):
		faults.Errorf(tile.Place, "tile needs a model that gives a pixel for each pixel of images of any size, but this one gives %v", output)
	case output[0] > tile.Size.H || output[1] > tile.Size.W || (tile.Size.H-output[0])%2 != 0 || (tile.Size.W-output[1])%2 != 0:
		faults.Errorf(tile.At("size"), "an output of %d×%d cannot be the middle of this tile; choose a size that the model's pools divide", output[0], output[1])
	case tile.Overlap.H >= output[0] || tile.Overlap.W >= output[1]:
		faults.Errorf(tile.At("overlap"), "overlap must be less than a tile's output, which is %d×%d", output[0], output[1])
	default:
		return true
	}
	return false
}
