package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/dynamic"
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

// TileInput describes the tiles of the one of a dataset's fields that the model reads.
func (p *Plan) TileInput(fields []stages.Field, faults *schema.Faults) step.Input {
	field, ok := p.inputField(fields, faults)
	switch tile, shape := p.Tile(), field.Type.Shape; {
	case !ok:
	case len(shape) != 3 && len(shape) != 4 || shape.Last() == tensor.Unknown:
		faults.Errorf(tile.Place, "tile cuts images of [height, width, channels] and volumes of [depth, height, width, channels], but %s is %v; add a reshape", field.Name, shape)
	case tile.Size.Along(len(shape)-1) == nil:
		faults.Errorf(tile.At("size"), "%s is %v, so size needs %d numbers or one", field.Name, shape, len(shape)-1)
	case tile.Overlaps(len(shape)-1) == nil:
		faults.Errorf(tile.At("overlap"), "%s is %v, so overlap needs %d numbers or one", field.Name, shape, len(shape)-1)
	default:
		return tile.Input(field)
	}
	return step.Input{Name: step.Predict, Sizes: []int{1}}
}

// KeepsScale reports whether the model's output grows pixel for pixel with its input, along each axis of space. One size
// of tile cannot tell, since a model that crops and one that scales can give the same output for it.
func (p *Plan) KeepsScale(tile stages.Field) bool {
	axes, extra := len(tile.Type.Shape)-1, 3*256 // a multiple of any usual stride
	if axes == 3 {
		extra = 3 * 64
	}
	batchOfOne := func(extra int) dynamic.Fields {
		shape := slices.Concat(tensor.Shape{1}, tile.Type.Shape)
		for axis := range axes {
			shape[1+axis] += extra
		}
		return dynamic.Fields{tile.Name: {DType: tile.Type.DType, Shape: shape}}
	}
	trace := dynamic.TraceModel(p.Model, step.Predict, batchOfOne(0), batchOfOne(extra), new(schema.Faults))
	if trace == nil {
		return false
	}
	growth := trace.Growth()
	return len(growth) > axes && slices.Equal(growth, slices.Concat([]int{0}, slices.Repeat([]int{extra}, axes), make([]int, len(growth)-1-axes)))
}

// checkTile makes sure that a tile's outputs are the middle of its input, pixel for pixel.
func (p *Plan) checkTile(input stages.Field, heads []predict.Head, faults *schema.Faults) bool {
	tile, axes, output := p.Tile(), len(input.Type.Shape)-1, heads[0].Shapes[0]
	if !p.KeepsScale(input) {
		faults.Errorf(tile.Place, "tile needs a model that gives a pixel for each pixel of images of any size, but this one gives %v", output)
		return false
	}
	layers := step.Compile(step.Job{Model: p.Model, Inputs: []step.Input{tile.Input(input)}, CheckOnly: true, Settings: step.Settings{Stages: 1}}, faults)
	if layers == nil {
		return false
	}
	size := layers.Phases[0].Output[1 : 1+axes]
	for _, h := range heads {
		if own := h.Shapes[0]; len(own) < axes || !own[:axes].Equal(size) {
			faults.Errorf(tile.Place, "with tile, each output needs the last layer's size of %v, but %s is %v", size, h.Name, own)
			return false
		}
	}
	written, overlaps := strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(size)), "[]"), " ", "×"), tile.Overlaps(axes)
	for axis, out := range size {
		switch in := input.Type.Shape[axis]; {
		case out > in || (in-out)%2 != 0:
			faults.Errorf(tile.At("size"), "an output of %s cannot be the middle of this tile; choose a size that the model's pools divide", written)
			return false
		case overlaps[axis] >= out:
			faults.Errorf(tile.At("overlap"), "overlap must be less than a tile's output, which is %s", written)
			return false
		}
	}
	if tile.Blend == "gaussian" && tile.Overlap == nil {
		faults.NamedWarnf(warning.NoEffect, tile.At("blend"), "blend has no effect, since the tiles do not overlap; set overlap to a quarter or a half of size")
	}
	return true
}
