package op

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/resample"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/recipe"
	"github.com/pipe/pipe/stages/internal/sample"
)

// preprocess resizes and crops, and gives bytes. The scaling follows as a normalize, so that it can be left to a GPU.
type preprocess struct {
	From  schema.Path    `spec:"from,required" doc:"The model: hf://OWNER/NAME, or a folder with timm's config.json or transformers' preprocessor_config.json."`
	Steps *recipe.Recipe `spec:"steps" resume:"measured" doc:"What the model's files ask for. It is written into the run's spec.yaml. If it is given, the files are not read."`
	Target

	white float64 // set on the copy that a field uses, as Steps then is
}

func (p *preprocess) prepare(s site) bool {
	if in := s.step.in; isClassNumbers(in) {
		s.compiler.Faults.Errorf(s.op.At("field"), "preprocess would blend and scale the class numbers of %q; leave it out of field", in.Name)
		return false
	}
	own := *p
	if own.Steps == nil {
		steps, err := s.compiler.recipeOf(string(p.From))
		if err != nil {
			s.compiler.Faults.Errorf(s.op.At("from"), "preprocess cannot use %s: %v", p.From, err)
			return false
		}
		own.Steps = &steps
		s.op.Record("steps", steps.Options())
	} else if err := own.Steps.Validate(); err != nil {
		s.compiler.Faults.Errorf(s.op.At("steps"), "%v", err)
		return false
	}
	own.white, s.step.op = s.findWhite(), &own
	return own.white > 0
}

// recipeOf reads a model's files, unless its recipe is known.
func (c *Compiler) recipeOf(model string) (recipe.Recipe, error) {
	if known, ok := c.Recipes[model]; ok {
		return known, known.Validate()
	}
	read, err := recipe.Read(context.Background(), model)
	if err == nil && c.Recipes != nil {
		c.Recipes[model] = read
	}
	return read, err
}

// scalingAfter gives the normalize that completes an op's steps, if they are those of a valid preprocess.
func (c *Compiler) scalingAfter(steps []step) (Op, bool) {
	if len(steps) == 0 || c.Failed() {
		return nil, false
	}
	p, ok := steps[0].op.(*preprocess)
	if !ok {
		return nil, false
	}
	return &normalize{Mean: p.Steps.Mean, Std: p.Steps.Std, Target: p.Target}, true
}

func (p *preprocess) output(in sample.Field) (tensor.Type, error) {
	m, err := imageOf(in.Type)
	if err != nil {
		return tensor.Type{}, err
	}
	channels, crop := p.Steps.Channels(), p.Steps.Crop
	if m.channels != channels && m.channels != 1 && m.channels != tensor.Unknown {
		return tensor.Type{}, fmt.Errorf("needs %d channels on the last axis, got %v; give the source channels: %[1]d, or add a slice or a transpose", channels, in.Type.Shape)
	}
	size := cmp.Or(crop, p.Steps.Resize, schema.Size2D{H: tensor.Unknown, W: tensor.Unknown})
	if m.height != tensor.Unknown && m.width != tensor.Unknown {
		resized := p.Steps.Resized(m.height, m.width)
		if m.height == 0 || m.width == 0 || resized.H < crop.H || resized.W < crop.W {
			return tensor.Type{}, fmt.Errorf("got a picture of %d×%d, which is too small; resize it first", m.height, m.width)
		}
		size = cmp.Or(crop, resized)
	}
	out := tensor.Type{DType: tensor.Uint8, Shape: tensor.Shape{size.H, size.W, channels}}
	if out.Shape.Known() {
		err = checkSize(out)
	}
	return out, err
}

func (*preprocess) outputRange(site, sample.Range) sample.Range {
	return sample.Range{High: math.MaxUint8, Basis: sample.Pixels}
}

// toBytes is the scaling by which the input becomes bytes.
func (p *preprocess) toBytes() *rescale { return &rescale{Scale: math.MaxUint8 / p.white} }

func (p *preprocess) newNode(sample.Field) node {
	n := &preprocessNode{steps: p.Steps, filter: resample.Triangle, toBytes: float32(p.toBytes().Scale)}
	if p.Steps.Method == recipe.Bicubic {
		n.filter = resample.Cubic
	}
	return n
}

// preprocessNode resizes along the rows and then across them, as Pillow does, but only what the crop keeps.
type preprocessNode struct {
	precomputed
	steps    *recipe.Recipe
	filter   resample.Filter
	toBytes  float32
	planned  image // the input that ys and xs are planned for
	ys, xs   resample.ByteAxis
	rounding floatResult

	rounded, narrowed, grey, result sample.Scratch
}

func (n *preprocessNode) bind(b binding) error {
	from, _ := imageOf(b.in.Type) // The op's output has checked both.
	to, _ := imageOf(b.out.Type)
	if from != n.planned {
		resized := n.steps.Resized(from.height, from.width)
		n.ys.Plan(isa.Best(), n.filter, from.height, resized.H, n.steps.CropOffset(resized.H-to.height), to.height)
		n.xs.Plan(isa.Best(), n.filter, from.width, resized.W, n.steps.CropOffset(resized.W-to.width), to.width)
		n.planned = from
	}
	top, height := n.ys.Inputs()
	left, width := n.xs.Inputs()
	row := to.width * from.channels
	narrowed, result := n.narrowed.Bytes(height*row), n.result.Bytes(b.out.Bytes())
	for y := range height {
		n.xs.Along(narrowed[y*row:], n.bytes(b.in, from.at(top+y, left), width*from.channels), from.channels)
	}
	for y := range to.height {
		dst := result[to.at(y, 0):][:to.width*to.channels]
		if from.channels == to.channels {
			n.ys.Across(dst, narrowed, y)
			continue
		}
		grey := n.grey.Bytes(row)
		n.ys.Across(grey, narrowed, y)
		for i, v := range grey {
			*(*[3]byte)(dst[3*i:]) = [3]byte{v, v, v}
		}
	}
	n.set(b.out, result)
	return nil
}

// bytes reads part of a picture, rounded to 8 bits.
func (n *preprocessNode) bytes(in *Value, from, count int) []byte {
	if in.DType == tensor.Uint8 {
		return in.span(from, count)
	}
	n.rounding.dtype = tensor.Uint8
	dst := n.rounded.Bytes(count)
	values := n.rounding.floats(dst)
	vec.ScaleAdd(values, in.floats(from, count), n.toBytes, 0)
	return n.rounding.store(dst, values)
}
