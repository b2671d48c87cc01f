package images

import (
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/tensor"
)

// colourTable gives the class number of each colour of a mask.
type colourTable struct {
	classes map[[3]byte]int32
	dtype   tensor.DType // of the class numbers
}

func newColourTable(colours [][]int) (*colourTable, error) {
	t := &colourTable{classes: make(map[[3]byte]int32, len(colours)), dtype: tensor.Uint8}
	if len(colours) > math.MaxUint8+1 {
		t.dtype = tensor.Int32
	}
	if len(colours) == 0 {
		return nil, fmt.Errorf("colors needs a colour for each class, such as %s", coloursExample)
	}
	for class, c := range colours {
		if len(c) != 3 || min(c[0], c[1], c[2]) < 0 || max(c[0], c[1], c[2]) > math.MaxUint8 {
			return nil, fmt.Errorf("colors has %v, but each is red, green and blue from 0 to 255, as in %s", c, coloursExample)
		}
		colour := [3]byte{byte(c[0]), byte(c[1]), byte(c[2])}
		if first, twice := t.classes[colour]; twice {
			return nil, fmt.Errorf("colors has %v for both class %d and class %d", c, first, class)
		}
		t.classes[colour] = int32(class)
	}
	return t, nil
}

const coloursExample = "[[0, 0, 0], [255, 0, 0]]"

// result is the type of the class numbers of an RGB image.
func (t *colourTable) result(rgb tensor.Type) (tensor.Type, error) {
	if rgb.DType != tensor.Uint8 {
		return rgb, fmt.Errorf("it holds %v, but colors needs 8 bits a channel; convert it, or remove colors", rgb.DType)
	}
	return tensor.Type{DType: t.dtype, Shape: rgb.Shape.With(2, 1)}, nil
}

// apply writes the class of each pixel of rgb to dst. Neighbours mostly share a colour, which is then looked up only once.
func (t *colourTable) apply(dst, rgb tensor.Tensor) error {
	var last [3]byte
	class, known := t.classes[last]
	for i := range len(rgb.Data) / 3 {
		if colour := [3]byte(rgb.Data[3*i:]); colour != last {
			last = colour
			class, known = t.classes[colour]
		}
		switch {
		case !known:
			return fmt.Errorf("the pixel in row %d, column %d has the colour [%d, %d, %d], which is not among colors; "+
				"add it, or save the mask without smoothing or JPEG compression", i/rgb.Shape[1], i%rgb.Shape[1], last[0], last[1], last[2])
		case t.dtype == tensor.Uint8:
			dst.Data[i] = byte(class)
		default:
			tensor.View[int32](dst.Data)[i] = class
		}
	}
	return nil
}
