package op

import (
	"fmt"
	"math"
	"strconv"

	"github.com/pipe/pipe/internal/preprocessing"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/recipe"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Describe gives the steps of a chain that draws no random numbers, and whose means and deviations are known. If an op
// cannot be described, it gives the steps before that one, and an error.
func (c Chain) Describe() (steps []preprocessing.Step, _ error) {
	for _, s := range c.steps {
		d := preprocessing.Step{Op: describe(s.op, s.in), Output: c.Out[s.field].Name}
		if d.Op == nil {
			return steps, fmt.Errorf("the op %s", c.Kinds[s.number])
		}
		for _, input := range s.inputs {
			d.Inputs = append(d.Inputs, c.Out[input].Name)
		}
		d.Type, _ = s.op.output(s.in) // Compiling has checked it.
		if _, skipped := s.op.(optional); skipped {
			d.Type.Shape = s.in.Type.Shape
		}
		steps = append(steps, d)
	}
	return steps, nil
}

func describe(op Op, in sample.Field) preprocessing.Op {
	switch o := op.(type) {
	case *identity, *delay, *cast:
		return preprocessing.Cast{}
	case *rescale:
		return preprocessing.Affine{Scale: []float64{o.Scale}, Offset: []float64{o.Offset}}
	case *normalize:
		return o.describe()
	case *clip:
		low, high := o.bounds(in.Type.DType)
		return preprocessing.Clip{Low: low, High: high}
	case *threshold:
		return preprocessing.Threshold{At: o.At}
	case *remap:
		var d preprocessing.Remap
		for _, entry := range o.Values {
			from, _ := strconv.Atoi(entry.Name) // Check has parsed it.
			d.From, d.To = append(d.From, from), append(d.To, entry.Value)
		}
		return d
	case *oneHot:
		return preprocessing.OneHot{}
	case *argmax:
		return preprocessing.Argmax{}
	case *standardize:
		return preprocessing.Standardize{Whole: hasOneChannel(in)}
	case *reshape:
		return preprocessing.Reshape{}
	case *transpose:
		return preprocessing.Transpose{Axes: o.order()}
	case *slice:
		d := preprocessing.Slice{Axis: o.axisOf(in.Type.Shape), Start: o.Start, Stop: math.MaxInt32}
		if o.Stop != nil {
			d.Stop = *o.Stop
		}
		return d
	case *cropOrPad:
		return preprocessing.CropOrPad{Size: o.Size.Along(axes(in)), Fill: o.Fill.of(in.Name)}
	case *resize:
		return preprocessing.Resize{Size: o.Size.Along(axes(in)), Method: o.Method, Antialias: o.Antialias, Cover: o.KeepAspect}
	case *preprocess:
		return o.describe(in)
	case *expression:
		return preprocessing.Expression{Expr: &o.Value}
	case interface{ disabled() bool }:
		if o.disabled() {
			return preprocessing.Cast{}
		}
	}
	return nil
}

func (c Chance) disabled() bool { return c.Probability == 0 }

func (n *normalize) describe() preprocessing.Op {
	mean, std := n.moments()
	if len(mean) == 0 || len(std) == 0 {
		return nil
	}
	var d preprocessing.Affine
	for channel := range max(len(mean), len(std)) {
		scale, offset := n.factors(channel)
		d.Scale, d.Offset = append(d.Scale, scale), append(d.Offset, offset)
	}
	return d
}

func (p *preprocess) describe(in sample.Field) preprocessing.Op {
	lengths := func(size schema.Size2D) []int {
		if size.H == 0 {
			return nil
		}
		return []int{size.H, size.W}
	}
	r := p.Steps
	d := preprocessing.Picture{Scale: 1, Size: lengths(r.Resize), Crop: lengths(r.Crop), ShorterSide: r.ShorterSide, Method: r.Method, CropToEven: r.CropAt == recipe.Even}
	if in.Type.DType != tensor.Uint8 {
		d.Scale = p.toBytes().Scale
	}
	return d
}
