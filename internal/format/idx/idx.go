// Package idx reads the header of an IDX file, the format of MNIST. The values that follow are big-endian.
package idx

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/pipe/pipe/internal/tensor"
)

var dtypes = map[byte]tensor.DType{
	0x08: tensor.Uint8, 0x09: tensor.Int8, 0x0b: tensor.Int16, 0x0c: tensor.Int32,
	0x0d: tensor.Float32, 0x0e: tensor.Float64,
}

// Header describes the array that follows it.
type Header struct {
	tensor.Type
	Size int // bytes before the first value
}

// Sniff reports whether a file that starts with these bytes is an IDX file:
// two zeros, the type of the values, and the number of axes.
func Sniff(start []byte) bool {
	return len(start) >= 4 && start[0] == 0 && start[1] == 0 && dtypes[start[2]] != tensor.Invalid && start[3] > 0
}

// ReadHeader reads a header and leaves r at the first value.
func ReadHeader(r io.Reader) (Header, error) {
	var start [4]byte
	if _, err := io.ReadFull(r, start[:]); err != nil || !Sniff(start[:]) {
		return Header{}, errors.New("not an IDX file")
	}
	axes := make([]uint32, start[3])
	if err := binary.Read(r, binary.BigEndian, axes); err != nil {
		return Header{}, fmt.Errorf("the IDX header is cut off: %w", err)
	}
	h := Header{Type: tensor.Type{DType: dtypes[start[2]]}, Size: len(start) + 4*len(axes)}
	for _, n := range axes {
		h.Shape = append(h.Shape, int(n))
	}
	return h, h.Check()
}
