package op

import (
	"errors"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/kernel/resample"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type resize struct {
	Size       schema.Size `spec:"size,required" min:"1" doc:"The size of the result."`
	Method     string      `spec:"method" default:"bilinear" enum:"bilinear,bicubic,nearest" doc:"bilinear and bicubic give float32; nearest keeps the type. bicubic can overshoot the input's range, and is not clipped."`
	Antialias  bool        `spec:"antialias" default:"false" doc:"Whether to average over all source pixels when shrinking."`
	KeepAspect bool        `spec:"keep_aspect" default:"false" doc:"Whether to keep the aspect ratio, and scale until the image just covers size."`
	Target
}

func (*resize) traits() trait        { return keepsRange | takesVolumes }
func (r *resize) interpolates() bool { return r.Method != "nearest" }

func (r *resize) prepare(s site) bool {
	if in := s.step.in; r.interpolates() && isClassNumbers(in) {
		s.compiler.Faults.NamedWarnf(warning.BlendedMask, s.op.Place, "a %s resize blends the class numbers of %q into others; give it a resize with method: nearest", r.Method, in.Name)
	}
	return true
}

func (r *resize) output(in sample.Field) (tensor.Type, error) {
	size, err := sizeFor(in, "size", r.Size)
	if err != nil {
		return tensor.Type{}, err
	}
	if r.interpolates() {
		in.Type = asFloats(in.Type)
	} else if r.Antialias {
		return in.Type, errors.New("cannot antialias with the method nearest, which never blends")
	}
	from := in.Type.Shape[:len(size)]
	switch {
	case !r.KeepAspect:
		return resized(in, size)
	case !from.Known():
		return resized(in, schema.Size{tensor.Unknown})
	}
	scale, scaled := 0.0, slices.Clone(size)
	for axis, n := range from {
		scale = max(scale, float64(size[axis])/float64(n))
	}
	for axis, n := range from {
		scaled[axis] = int(min(math.Round(float64(n)*scale), math.MaxInt32))
	}
	return resized(in, scaled)
}

func (r *resize) outputRange(s site, in sample.Range) sample.Range {
	if r.Method != "bicubic" {
		return in
	}
	overshoot := 0.4 // Over both axes, the negative weights of a cubic filter add up to less than this.
	if s.step.in.Volume {
		overshoot = 0.7
	}
	return in.Exceeded(overshoot * (in.High - in.Low))
}

func (r *resize) newNode(sample.Field) node {
	switch {
	case r.Method == "bicubic":
		return newFilterNode(resample.Cubic, r.Antialias)
	case r.Antialias:
		return newFilterNode(resample.Triangle, true)
	}
	return newResizeNode(r.interpolates(), func(m image, _ random.Key) (ys, xs interval) {
		return interval{0, m.height}, interval{0, m.width}
	}, nil)
}
