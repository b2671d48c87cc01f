package sheet

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
)

// view is the parts of a sample that get drawn.
type view struct {
	picture plane
	mask    plane // has no values if there is none
	caption string
	across  int // how many pictures lie side by side in it
}

// plane is a tensor seen as [height, width, channels].
type plane struct {
	values                  []float32
	height, width, channels int
	bytes                   bool // the values were uint8
}

func newPlane(t tensor.Tensor) plane {
	return plane{t.As(tensor.Float32).Float32s(), t.Shape[0], t.Shape[1], t.Shape[2:].Last(), t.DType == tensor.Uint8}
}

func (p plane) pixel(y, x int) []float32 { return p.values[(y*p.width+x)*p.channels:][:p.channels] }

func isPlane(f Field) bool {
	shape := f.Tensor.Shape
	return (len(shape) == 2 || len(shape) == 3) && shape.Size() > 0
}

func newView(s Sample) (view, error) {
	s = s.sliced()
	planes := slices.DeleteFunc(slices.Clone(s.Fields), func(f Field) bool { return !isPlane(f) })
	if len(planes) == 0 {
		return view{}, fmt.Errorf("no field is an image, [height, width, channels] or [height, width]: the sample has %s; "+
			"add a reshape, or save as .npz", describe(s.Fields))
	}
	mask := find(planes, "mask", "label")
	picture := find(planes, "image", "x")
	if picture < 0 {
		picture = 0
		if mask == 0 && len(planes) > 1 {
			picture = 1
		}
	}
	v := view{picture: newPlane(planes[picture].Tensor), caption: strings.TrimSpace(s.Caption + " " + label(s))}
	if v.across = 1; s.Slices {
		v.across = 3
	}
	if mask >= 0 && mask != picture {
		v.mask = newPlane(planes[mask].Tensor)
	}
	return v, nil
}

// find gives the place of the field with the earliest of the names, or -1.
func find(fields []Field, names ...string) int {
	for _, name := range names {
		if i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == name }); i >= 0 {
			return i
		}
	}
	return -1
}

func describe(fields []Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = f.Name + " " + f.Tensor.Shape.String()
	}
	return strings.Join(parts, ", ")
}

// label gives the sample's scalar label as text, or "".
func label(s Sample) string {
	i := find(s.Fields, "label")
	if i < 0 || s.Fields[i].Tensor.Shape.Size() != 1 {
		return ""
	}
	value := s.Fields[i].Tensor.As(tensor.Float32).Float32s()[0]
	if class := int(value); float32(class) == value && class >= 0 && class < len(s.Classes) {
		return s.Classes[class]
	}
	return "label " + strconv.FormatFloat(float64(value), 'g', -1, 32)
}

// classAt gives the mask's class at a pixel of the picture, on which it is centred, and whether it reaches there.
func (v view) classAt(y, x int) (class int, covered bool) {
	y, x = y-(v.picture.height-v.mask.height)/2, x-(v.picture.width-v.mask.width)/2
	if y < 0 || y >= v.mask.height || x < 0 || x >= v.mask.width {
		return 0, false
	}
	values := v.mask.pixel(y, x)
	return classOf(values), !math.IsNaN(float64(values[0]))
}

// classOf reads a class number, or a one-hot row.
func classOf(values []float32) int {
	if len(values) == 1 {
		return int(values[0] + 0.5)
	}
	return slices.Index(values, slices.Max(values))
}
