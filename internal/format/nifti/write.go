package nifti

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Write writes a volume of the grid's Size, with or without an axis of channels. The file has the axes, the sform and the
// qform of the one that the grid came from, so that the two overlay in a viewer. It is not gzipped.
func Write(w io.Writer, g *Grid, volume tensor.Tensor) error {
	if size := g.Size(); len(volume.Shape) < 3 || len(volume.Shape) > 4 || !volume.Shape[:3].Equal(size[:]) {
		return fmt.Errorf("a volume of %v does not lie on a grid of %v", volume.Shape, tensor.Shape(size[:]))
	}
	switch volume.DType { // The standard has no such types.
	case tensor.Bool:
		volume.DType = tensor.Uint8
	case tensor.Float16, tensor.BFloat16:
		volume = volume.As(tensor.Float32)
	}
	channels, size := volume.Shape[3:].Size(), volume.DType.Size()
	if err := g.writeHeader(w, volume.DType, channels); err != nil {
		return err
	}
	row := make([]byte, g.stored[0]*size)
	for channel := range channels {
		if err := g.eachRow(func(first, step int) error {
			copyVoxels(row, 0, size, volume.Data, (first*channels+channel)*size, step*channels*size, g.stored[0], size)
			_, err := w.Write(row)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (g *Grid) writeHeader(w io.Writer, dtype tensor.DType, channels int) error {
	h := g.fields
	h.Dim = [8]int64{3, int64(g.stored[0]), int64(g.stored[1]), int64(g.stored[2]), int64(channels), 1, 1, 1}
	if channels > 1 {
		h.Dim[0] = 4
	}
	for code, known := range dataTypes {
		if known == dtype {
			h.DataType, h.Bits = code, int16(8*dtype.Size())
		}
	}
	copy(h.PixDim[4:], []float64{1, 1, 1, 1})
	h.Slope, h.Intercept, h.Units = 1, 0, h.Units&7 // The fourth axis is no longer time.
	var fields any
	if h.Size == size2 || slices.Max(h.Dim[:]) > math.MaxInt16 {
		h.Size, h.Offset, h.Magic = size2, size2+4, [8]byte([]byte(magic2))
		fields = h
	} else {
		h.Offset = size1 + 4
		fields = h.narrowed()
	}
	data, err := binary.Append(nil, binary.LittleEndian, fields)
	if err == nil {
		_, err = w.Write(append(data, 0, 0, 0, 0)) // which says that no extension follows
	}
	return err
}
