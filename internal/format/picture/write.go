package picture

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/zlib"

	"github.com/pipe/pipe/internal/tensor"
)

// CheckPNG reports why a tensor of this type cannot be a PNG, if it cannot. Its height and width may be unknown.
func CheckPNG(t tensor.Type) error {
	switch {
	case len(t.Shape) != 2 && len(t.Shape) != 3 || slices.Contains(t.Shape, 0):
		return fmt.Errorf("a PNG is [height, width] or [height, width, channels], not %v", t.Shape)
	case t.Shape[2:].Last() < 1 || t.Shape[2:].Last() > len(pngColourTypes):
		return fmt.Errorf("a PNG has 1 to 4 channels, which %v does not; add an argmax, or save as .tif", t.Shape)
	case t.DType != tensor.Uint8 && t.DType != tensor.Uint16:
		return fmt.Errorf("a PNG holds uint8 or uint16, not %v; add a cast, or save as .tif", t.DType)
	}
	return nil
}

// WritePNG writes a tensor whose type passes CheckPNG, as grey, grey and alpha, RGB or RGBA.
// image/png will not do: it has no grey with alpha, and drops the alpha of an image that happens to be opaque.
func WritePNG(w io.Writer, t tensor.Tensor) error {
	if err := CheckPNG(t.Type); err != nil {
		return err
	}
	pixels, err := deflateRows(t)
	if err != nil {
		return err
	}
	header := binary.BigEndian.AppendUint32(nil, uint32(t.Shape[1]))
	header = binary.BigEndian.AppendUint32(header, uint32(t.Shape[0]))
	header = append(header, byte(8*t.DType.Size()), pngColourTypes[t.Shape[2:].Last()-1], 0, 0, 0)
	file := appendChunk([]byte(pngSignature), "IHDR", header)
	for part := range slices.Chunk(pixels, 1<<20) {
		file = appendChunk(file, "IDAT", part)
	}
	_, err = w.Write(appendChunk(file, "IEND", nil))
	return err
}

// deflateRows compresses each row as its difference from the row above, most significant bytes first.
func deflateRows(t tensor.Tensor) ([]byte, error) {
	const filterUp = 2
	var out bytes.Buffer
	deflater := zlib.NewWriter(&out)
	above := make([]byte, len(t.Data)/t.Shape[0])
	line, swap := append([]byte{filterUp}, above...), t.DType.Size()-1
	for row := range slices.Chunk(t.Data, len(above)) {
		for i, v := range row {
			line[1+(i^swap)] = v - above[i]
		}
		if _, err := deflater.Write(line); err != nil {
			return nil, err
		}
		above = row
	}
	err := deflater.Close()
	return out.Bytes(), err
}

func appendChunk(file []byte, name string, data []byte) []byte {
	file = binary.BigEndian.AppendUint32(file, uint32(len(data)))
	start := len(file)
	file = append(append(file, name...), data...)
	return binary.BigEndian.AppendUint32(file, crc32.ChecksumIEEE(file[start:]))
}
