package spec

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Tile gives the options of tiled prediction, or nil.
func (p *Plan) Tile() *predict.Tile {
	if p.Spec.Predict == nil || p.Spec.Predict.At("tile").Broken() || p.Spec.Model == nil {
		return nil
	}
	return p.Spec.Predict.Tile
}

// tileInput describes tiles of the model's input that are larger than the spec's by extra pixels.
func (p *Plan) tileInput(fields []stages.Field, extra int, faults *schema.Faults) step.Input {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	if at := slices.Index(names, p.Model.InputField(step.Predict, names, faults)); at >= 0 {
		if shape := fields[at].Type.Shape; len(shape) == 3 && shape.Last() != tensor.Unknown {
			return p.Tile().Input(fields[at], extra)
		}
		faults.Errorf(p.Tile().Place, "tile cuts images of [height, width, channels], but %s is %v; add a reshape", names[at], fields[at].Type.Shape)
	}
	return step.Input{Name: step.Predict, Sizes: []int{1}}
}

func (p *Plan) compilePredict(compiled *step.Compiled, faults *schema.Faults) {
	section, phase := p.Spec.Predict, compiled.Phase(step.Predict)
	if len(phase.Output) == 0 || phase.Output[0] != phase.Sizes[0] {
		faults.Errorf(section.Place, "the model gives %v for a batch of %d, so there is no output for each sample; keep axis 0", phase.Output, phase.Sizes[0])
		return
	}
	output := phase.Output[1:]
	if section.Tile != nil {
		if !p.checkTile(compiled.Job, output, faults) {
			return
		}
		image := p.Data[step.Predict].Fields()[slices.IndexFunc(p.Data[step.Predict].Fields(), func(f stages.Field) bool {
			return f.Name == phase.Fields[0].Name
		})]
		output = slices.Concat(image.Type.Shape[:2], output[2:])
	}
	p.Predict = predict.Compile(section, output, p.env(step.Predict), faults)

	if path := section.Weights.Path; path != "" {
		p.Model.CheckFile(&model.WeightsFile{Place: section.At("weights"), Path: path}, faults)
	}
	if section.Weights.Choice == predict.Best && p.Data[step.Train] != nil && !slices.ContainsFunc(p.Spec.Callbacks, callback.SavesBest) {
		faults.Errorf(section.At("weights"), "nothing saves the best weights; add the callback checkpoint, or use weights: last")
	}
}

// checkTile makes sure that a tile's output is the middle of its input, pixel for pixel. A model that crops and one
// that scales can give the same output, so it tries a larger tile too.
func (p *Plan) checkTile(job step.Job, output tensor.Shape, faults *schema.Faults) bool {
	const extra = 3 * 256 // a multiple of any usual stride
	tile := p.Tile()
	job.Inputs, job.Stages, job.SplitAfter = []step.Input{p.tileInput(p.Data[step.Predict].Fields(), extra, faults)}, 1, nil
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
