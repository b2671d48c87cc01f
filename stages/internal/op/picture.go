package op

import (
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/kernel/adjust"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages/internal/sample"
)

// samePicture is the output of an op that changes the colours of a grey or RGB image.
func samePicture(t tensor.Type) (tensor.Type, error) {
	m, err := imageOf(t)
	if err == nil && m.channels != 1 && m.channels != 3 && m.channels != tensor.Unknown {
		err = fmt.Errorf("needs 1 or 3 channels on the last axis, got %v; give the source channels: 3, or add a slice or a transpose", t.Shape)
	}
	return colorOutput(t), err
}

// findWhite gives the value of white in the step's input, for an op that needs black to be 0. After a fault it gives 0.
func (s site) findWhite() float64 {
	if w := white(s.step.in.Type.DType); w > 1 || s.compiler.Failed() {
		return w
	}
	in := s.compiler.Range(s.step.in)
	if in.Known() && in.Basis != sample.Standardized {
		for _, w := range []float64{1, math.MaxUint8, math.MaxUint16} {
			// An op such as random_brightness may have widened the range.
			if in.Low >= -w/2 && in.High >= 0.99*w && in.High <= 1.5*w {
				return w
			}
		}
	}
	switch {
	case in.Low == 0 && (in.Basis == sample.Pixels || in.Basis == sample.RoughPixels) && in.High > 0:
		return in.High
	case in.Low >= 0 && in.High <= 1 && in.Known():
		return 1
	case !in.Known() || in.Low >= 0 && in.Basis == sample.Bounds:
		s.step.checkFirst = s.warnUnlessUpToOne
		return 1
	}
	s.compiler.Faults.Errorf(s.op.Place, "%s needs a picture from 0 to 1 or from 0 to 255, but field %q holds %v here; "+
		"move it before the op that scales them, or rescale or clip them first", s.op.Kind, s.step.in.Name, in)
	return 0
}

// warnUnlessUpToOne checks the guess that white is 1 against a sample.
func (s site) warnUnlessUpToOne(in tensor.Tensor, of *sample.Sample) {
	values := in.As(tensor.Float32).Float32s()
	if len(values) == 0 {
		return
	}
	if low, high := slices.Min(values), slices.Max(values); low < -0.5 || high > 1.5 {
		of.Warn(warning.WrongScale, s.step.in.Name, fmt.Sprintf("%v: field %q holds values from %.5g to %.5g here, but %s takes 0 for black and 1 for white, "+
			"and clips the rest; put a rescale before it", s.op.Position(), s.step.in.Name, low, high, s.op.Kind))
	}
}

// pictureRange is the range of a picture once an op may have stretched it from black to white.
func pictureRange(in sample.Range, white float64) sample.Range {
	if in.Basis == sample.Exact {
		in.Basis = sample.Bounds
	}
	return in.Including(0, white)
}

// canvas is the base of a node that computes its whole result as it binds, by changing a copy of its input in float32.
type canvas struct {
	precomputed
	picture        adjust.Picture
	image          image
	values         []float32
	floats, stored sample.Scratch
}

func newCanvas(in sample.Field, whiteValue float64) canvas {
	return canvas{picture: adjust.Picture{White: float32(whiteValue), Whole: white(in.Type.DType) > 1}}
}

func (c *canvas) load(in *Value) {
	c.image, _ = imageOf(asFloats(in.Type)) // The op's output has checked it.
	c.use(c.floats.Floats(in.Shape.Size()))
	if in.DType == tensor.Float32 {
		in.fill(tensor.Bytes(c.values))
	} else {
		sample.Convert(tensor.Bytes(c.values), tensor.Float32, in.materialize().Data, in.DType)
	}
}

func (c *canvas) use(values []float32) {
	c.values = values
	c.picture.Use(values, c.image.height, c.image.width, c.image.channels)
}

func (c *canvas) save(out *Value) {
	data := tensor.Bytes(c.values)
	if out.DType != tensor.Float32 {
		data = c.stored.Bytes(out.Bytes())
		sample.Convert(data, out.DType, tensor.Bytes(c.values), tensor.Float32)
	}
	c.set(out, data)
}
