// Package nifti reads and writes NIfTI-1 and NIfTI-2 files, gzipped or not, as nibabel does. A volume is a tensor
// [depth, height, width, channels] in the RAS orientation that is nearest to its own: the width runs to the subject's
// right, the height to the front, and the depth upwards.
package nifti

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
)

// ErrNotNIfTI is the error of a file in another format.
var ErrNotNIfTI = errors.New("not a NIfTI file")

// The sizes of the two headers, which are also how a file starts.
const (
	size1 = 348
	size2 = 540
)

// header1 and header2 are the fields of the two versions, as the standard lays them out.
type header1 struct {
	Size               int32
	_                  [36]byte
	Dim                [8]int16
	_                  [14]byte
	DataType, Bits     int16
	_                  int16
	PixDim             [8]float32
	Offset             float32
	Slope, Intercept   float32
	_                  [3]byte
	Units              uint8
	_                  [128]byte
	QCode, SCode       int16
	Quaternion, Origin [3]float32
	SForm              [3][4]float32
	_                  [16]byte
	Magic              [4]byte
}

type header2 struct {
	Size               int32
	Magic              [8]byte
	DataType, Bits     int16
	Dim                [8]int64
	_                  [24]byte
	PixDim             [8]float64
	Offset             int64
	Slope, Intercept   float64
	_                  [152]byte
	QCode, SCode       int32
	Quaternion, Origin [3]float64
	SForm              [3][4]float64
	_                  int32
	Units              int32
	_                  [36]byte
}

const (
	magic1 = "n+1\x00"
	magic2 = "n+2\x00\r\n\x1a\n"
)

type number interface {
	int16 | int64 | float32 | float64
}

func convert[To, From number](dst []To, src []From) {
	for i, v := range src {
		dst[i] = To(v)
	}
}

func (h *header1) widened() header2 {
	w := header2{
		Size: size1, DataType: h.DataType, Bits: h.Bits, Offset: -1, Slope: float64(h.Slope), Intercept: float64(h.Intercept),
		QCode: int32(h.QCode), SCode: int32(h.SCode), Units: int32(h.Units),
	}
	if h.Offset >= 0 && h.Offset < math.MaxInt32 {
		w.Offset = int64(h.Offset)
	}
	copy(w.Magic[:], h.Magic[:])
	convert(w.Dim[:], h.Dim[:])
	convert(w.PixDim[:], h.PixDim[:])
	convert(w.Quaternion[:], h.Quaternion[:])
	convert(w.Origin[:], h.Origin[:])
	for i := range h.SForm {
		convert(w.SForm[i][:], h.SForm[i][:])
	}
	return w
}

func (h *header2) narrowed() header1 {
	n := header1{
		Size: size1, DataType: h.DataType, Bits: h.Bits, Offset: float32(h.Offset), Slope: float32(h.Slope), Intercept: float32(h.Intercept),
		QCode: int16(h.QCode), SCode: int16(h.SCode), Units: uint8(h.Units), Magic: [4]byte([]byte(magic1)),
	}
	convert(n.Dim[:], h.Dim[:])
	convert(n.PixDim[:], h.PixDim[:])
	convert(n.Quaternion[:], h.Quaternion[:])
	convert(n.Origin[:], h.Origin[:])
	for i := range h.SForm {
		convert(n.SForm[i][:], h.SForm[i][:])
	}
	return n
}

// dataTypes has the standard's codes.
var dataTypes = map[int16]tensor.DType{
	2: tensor.Uint8, 4: tensor.Int16, 8: tensor.Int32, 16: tensor.Float32, 64: tensor.Float64,
	256: tensor.Int8, 512: tensor.Uint16, 768: tensor.Uint32, 1024: tensor.Int64,
}

// colourTypes has the channels of the types whose voxels are several bytes side by side.
var colourTypes = map[int16]int{128: 3, 2304: 4}

// Header is what a file says of its volume.
type Header struct {
	// Type is that of the volume as it is read. It is Float32 if a slope or an intercept scales the values.
	tensor.Type
	Grid Grid

	stored    tensor.DType
	colours   int // the channels that are stored side by side; the others are one whole volume after another
	bigEndian bool
}

func (h *Header) scaled() bool {
	slope, intercept := h.Grid.fields.Slope, h.Grid.fields.Intercept
	return slope != 0 && !math.IsNaN(slope) && !math.IsInf(slope, 0) && (slope != 1 || intercept != 0 && !math.IsNaN(intercept))
}

// readFields reads the header of either version, in either byte order.
func readFields(r io.Reader) (fields header2, bigEndian bool, err error) {
	data := make([]byte, size2)
	if _, err := io.ReadFull(r, data[:4]); errors.Is(err, io.EOF) {
		return fields, false, ErrNotNIfTI
	} else if err != nil {
		return fields, false, raster.Damaged(err)
	}
	var order binary.ByteOrder = binary.LittleEndian
	if bigEndian = data[0] == 0; bigEndian {
		order = binary.BigEndian
	}
	size := order.Uint32(data)
	if size != size1 && size != size2 {
		return fields, false, ErrNotNIfTI
	}
	if _, err := io.ReadFull(r, data[4:size]); err != nil {
		return fields, false, raster.Damaged(err)
	}
	if size == size1 {
		var narrow header1
		_, err = binary.Decode(data, order, &narrow)
		fields = narrow.widened()
	} else {
		_, err = binary.Decode(data, order, &fields)
	}
	switch magic := fields.Magic[:]; {
	case bytes.HasPrefix(magic, []byte("ni")):
		return fields, false, errors.New("it is the header of a .hdr and .img pair; convert the two to one .nii file")
	case !bytes.HasPrefix(magic, []byte(magic1)) && !bytes.HasPrefix(magic, []byte(magic2[:4])):
		return fields, false, ErrNotNIfTI
	}
	return fields, bigEndian, err
}

// maxOffset bounds the extensions between the header and the voxels.
const maxOffset = 1 << 28

func readHeader(r io.Reader) (h Header, err error) {
	var fields header2
	if fields, h.bigEndian, err = readFields(r); err != nil {
		return h, err
	}
	if h.stored, h.colours = dataTypes[fields.DataType], max(colourTypes[fields.DataType], 1); h.colours > 1 {
		h.stored, fields.Slope = tensor.Uint8, 0
	}
	if fields.Offset >= 0 {
		fields.Offset = max(fields.Offset, int64(fields.Size)+4) // Some programs write 0 when there are no extensions.
	}
	switch {
	case h.stored == tensor.Invalid:
		return h, fmt.Errorf("its voxels are of NIfTI's type %d, which cannot be read; convert them to integers or to float32", fields.DataType)
	case fields.Dim[0] < 1 || fields.Dim[0] > 7:
		return h, fmt.Errorf("the header is damaged: it gives %d axes", fields.Dim[0])
	case fields.Offset < 0 || fields.Offset > maxOffset:
		return h, errors.New("the header is damaged: its vox_offset is out of range")
	}
	lengths, values := [7]int{1, 1, 1, 1, 1, 1, 1}, float64(h.colours)
	for axis, n := range fields.Dim[1 : 1+fields.Dim[0]] {
		if n < 1 {
			return h, fmt.Errorf("the header is damaged: it gives the size %v", fields.Dim[1:1+fields.Dim[0]])
		}
		lengths[axis], values = int(n), values*float64(n)
	}
	if h.Grid, err = newGrid(fields, [3]int(lengths[:3])); err != nil {
		return h, err
	}
	if h.DType = h.stored; h.scaled() {
		h.DType = tensor.Float32
	}
	if values*float64(max(h.DType.Size(), h.stored.Size())) > raster.MaxBytes {
		return h, fmt.Errorf("its header gives %v of %v, over the limit of 1 GiB; crop it, or store it in a narrower type", fields.Dim[1:1+fields.Dim[0]], h.stored)
	}
	size := h.Grid.Size()
	h.Shape = tensor.Shape{size[0], size[1], size[2], h.colours * tensor.Shape(lengths[3:]).Size()}
	return h, nil
}
