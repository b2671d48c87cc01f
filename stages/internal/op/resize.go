package op

import (
	"errors"
	"math"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type resize struct {
	Size       schema.Size2D `spec:"size,required" min:"1" doc:"Height and width of the result."`
	Method     string        `spec:"method" default:"bilinear" enum:"bilinear,nearest" doc:"bilinear gives float32; nearest keeps the type."`
	Antialias  bool          `spec:"antialias" default:"false" doc:"Whether to average over all source pixels when shrinking."`
	KeepAspect bool          `spec:"keep_aspect" default:"false" doc:"Whether to keep the aspect ratio, and scale until the image just covers size."`
	Target
}

func (*resize) traits() trait        { return keepsRange }
func (r *resize) interpolates() bool { return r.Method == "bilinear" }

func (r *resize) prepare(s site) bool {
	if in := s.step.in; r.interpolates() && sample.HoldsClasses(in.Name) && in.Type.DType != tensor.Invalid && !in.Type.DType.IsFloat() {
		s.compiler.Faults.NamedWarnf(warning.BlendedMask, s.op.Place, "a bilinear resize blends the class numbers of %q into others; give it a resize with method: nearest", in.Name)
	}
	return true
}

func (r *resize) output(in sample.Field) (tensor.Type, error) {
	m, err := imageOf(in.Type)
	if err != nil {
		return tensor.Type{}, err
	}
	out := in.Type
	if r.interpolates() {
		out = asFloats(out)
	} else if r.Antialias {
		return out, errors.New("cannot antialias with the method nearest, which never blends")
	}
	switch {
	case !r.KeepAspect:
		return withSize(out, r.Size)
	case m.height == tensor.Unknown || m.width == tensor.Unknown:
		return withSize(out, schema.Size2D{H: tensor.Unknown, W: tensor.Unknown})
	}
	scale := max(float64(r.Size.H)/float64(m.height), float64(r.Size.W)/float64(m.width))
	scaled := func(n int) int { return int(min(math.Round(float64(n)*scale), math.MaxInt32)) }
	return withSize(out, schema.Size2D{H: scaled(m.height), W: scaled(m.width)})
}

func (r *resize) newNode(sample.Field) node {
	if r.Antialias {
		return new(antialiasNode)
	}
	return newResizeNode(r.interpolates(), func(m image, _ random.Key) (ys, xs interval) {
		return interval{0, m.height}, interval{0, m.width}
	})
}
