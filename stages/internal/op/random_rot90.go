package op

import (
	"github.com/pipe/pipe/internal/kernel/resample"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomRot90 struct {
	Target // first, so that the shorthand sets field
	Chance
}

func (*randomRot90) traits() trait             { return isRandom | isGeometric | takesVolumes }
func (*randomRot90) newNode(sample.Field) node { return new(rot90Node) }

// output leaves the size of an image that is not square unknown: it depends on the draw.
func (*randomRot90) output(in sample.Field) (tensor.Type, error) {
	if m, err := spaceOf(in); err != nil || m.height == m.width {
		return in.Type, err
	}
	return turned(in, tensor.Unknown, tensor.Unknown), nil
}

// turned is the type of a field whose planes have another height and width.
func turned(in sample.Field, height, width int) tensor.Type {
	return tensor.Type{DType: in.Type.DType, Shape: in.Type.Shape.With(axes(in)-2, height).With(axes(in)-1, width)}
}

// rot90Node turns an image, or each plane of a volume, anticlockwise.
// Pixel (y, x) of the result is pixel origin + y·down + x·across of the input.
type rot90Node struct {
	rowwise
	origin, down, across int
}

func (t *rot90Node) bind(b binding) error {
	in := sample.Field{Type: b.in.Type, Volume: b.volume}
	h, w := b.in.Shape[axes(in)-2], b.in.Shape[axes(in)-1]
	turns := between(0, 3, b.key.Float64(0))
	if b.out.Type = b.in.Type; turns%2 == 1 && h != w {
		b.out.Type = turned(in, w, h)
	}
	walk := [4][3]int{{0, w, 1}, {w - 1, -1, w}, {h*w - 1, -w, -1}, {(h - 1) * w, 1, -w}}[turns]
	t.origin, t.down, t.across = walk[0], walk[1], walk[2]
	t.start(b, t)
	return nil
}

func (t *rot90Node) row(dst []byte, y, x int) []byte {
	src, pixel := t.in.materialize().Data, t.from.pixel()
	from := (t.plane*t.from.height*t.from.width + t.origin + y*t.down + x*t.across) * pixel
	if t.across == 1 {
		return src[from:][:len(dst)]
	}
	for to := 0; to < len(dst); to, from = to+pixel, from+t.across*pixel {
		resample.CopyPixel(dst[to:], src[from:], pixel)
	}
	return dst
}
