package op

import (
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomBrightness struct {
	MaxDelta float64 `spec:"max_delta,required" min:"0" doc:"The most that is added or taken away. For uint8 and uint16, which keep their type, it is a share of white."`
	Target
}

func (*randomBrightness) traits() trait { return draws }

func (r *randomBrightness) output(in sample.Field) (tensor.Type, error) {
	if w := white(in.Type.DType); w > 1 && r.MaxDelta > 1 {
		return tensor.Type{}, fmt.Errorf("takes max_delta as a share of white for %v; write %v/%v", in.Type.DType, r.MaxDelta, w)
	}
	return retouched(in.Type), nil
}

func (r *randomBrightness) newNode(in sample.Field) node {
	return &brightener{most: r.MaxDelta * white(in.Type.DType)}
}

type brightener struct {
	affine
	most float64
}

func (l *brightener) bind(b binding) error {
	l.set(1, func(int) (float64, float64) { return 1, (2*b.key.Float64(0) - 1) * l.most })
	return l.affine.bind(b)
}

// white is the brightest value of the types that pictures are stored in, and 1 for the others.
func white(dtype tensor.DType) float64 {
	switch dtype {
	case tensor.Uint8:
		return math.MaxUint8
	case tensor.Uint16:
		return math.MaxUint16
	}
	return 1
}

// retouched is the output of an op that changes colours: a stored picture keeps its type, as in tf.image.
func retouched(t tensor.Type) tensor.Type {
	if white(t.DType) > 1 {
		return t
	}
	return asFloats(t)
}
