package spec

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/dynamic"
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

// tileInput describes the tiles of the one of a dataset's fields that the model reads.
func (p *Plan) tileInput(fields []stages.Field, faults *schema.Faults) step.Input {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	if at := slices.Index(names, p.Model.InputField(step.Predict, names, faults)); at >= 0 {
		if shape := fields[at].Type.Shape; len(shape) == 3 && shape.Last() != tensor.Unknown {
			return p.Tile().Input(fields[at])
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
		if !p.checkTile(phase.Fields[0], output, faults) {
			return
		}
		image := p.Data[step.Predict].Fields()[slices.IndexFunc(p.Data[step.Predict].Fields(), func(f stages.Field) bool {
			return f.Name == phase.Fields[0].Name
		})]
		output = slices.Concat(image.Type.Shape[:2], output[2:])
	}
	if phase.Padded == nil {
		p.Predict = predict.Compile(section, output, p.env(step.Predict), faults)
	} else {
		p.Predict = predict.CompilePadded(section, phase.SampleOutputs, p.env(step.Predict), faults)
	}

	if section.Save != "" {
		for _, head := range p.Model.SideHeads() {
			faults.NamedWarnf(warning.UnsavedHead, head.Place(), "%s is a second output of the model, but predict saves only the last layer, %s; "+
				"to save both, end the model with a concat of them", head.Name, p.Model.Layers[len(p.Model.Layers)-1].Name)
		}
	}
	if path := section.Weights.Path; path != "" {
		p.Model.CheckFile(&model.WeightsFile{Place: section.At("weights"), Path: path}, faults)
	}
	if section.Weights.Choice == predict.Best && p.Data[step.Train] != nil && !slices.ContainsFunc(p.Spec.Callbacks, callback.SavesBest) {
		faults.Errorf(section.At("weights"), "nothing saves the best weights; add the callback checkpoint, or use weights: last")
	}
}

// keepsScale reports whether the height and the width of the model's output grow pixel for pixel with its input's. One
// size of tile cannot tell, since a model that crops and one that scales can give the same output for it.
func (p *Plan) keepsScale(tile stages.Field) bool {
	const extra = 3 * 256 // a multiple of any usual stride
	batchOfOne := func(extra int) dynamic.Fields {
		shape := tile.Type.Shape
		return dynamic.Fields{tile.Name: {DType: tile.Type.DType, Shape: tensor.Shape{1, shape[0] + extra, shape[1] + extra, shape[2]}}}
	}
	trace := dynamic.TraceModel(p.Model, step.Predict, batchOfOne(0), batchOfOne(extra), new(schema.Faults))
	if trace == nil {
		return false
	}
	growth := trace.Growth()
	return len(growth) >= 3 && slices.Equal(growth, slices.Concat([]int{0, extra, extra}, make([]int, len(growth)-3)))
}

// checkTile makes sure that a tile's output is the middle of its input, pixel for pixel.
func (p *Plan) checkTile(input stages.Field, output tensor.Shape, faults *schema.Faults) bool {
	switch tile := p.Tile(); {
	case !p.keepsScale(input):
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
