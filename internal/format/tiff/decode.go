package tiff

import (
	"bufio"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/pipe/pipe/internal/format/jpeg"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
)

// Decoder decodes pages, one after another, and keeps its memory for the next. The zero value is ready.
type Decoder struct {
	JPEG jpeg.Decoder

	input    *bufio.Reader
	inflater io.Reader
	zstd     *zstd.Decoder

	row, samples    raster.Buffer // one row, as stored and as elements
	coded, expanded raster.Buffer // a whole chunk, where it cannot be streamed
	cmyk            raster.Buffer
}

// Decode writes m's pixels to dst, which has m's type.
func (d *Decoder) Decode(dst tensor.Tensor, m *Image) error {
	stored := dst
	if m.layout.photometric == cmyk {
		stored = d.cmyk.Make(m.layout.stored)
	}
	for _, c := range m.chunks {
		if err := d.decodeChunk(stored, m, c); err != nil {
			return err
		}
	}
	return m.convertColours(dst, stored)
}

func (d *Decoder) decodeChunk(dst tensor.Tensor, m *Image, c chunk) error {
	l := m.layout
	rows, err := d.decompress(m, c)
	if err != nil {
		return err
	}
	row, samples := d.row.Bytes(l.rowBytes()), d.samples.Bytes(l.chunkWidth*l.chunkSamples()*dst.DType.Size())
	for y := range c.rows {
		if _, err := io.ReadFull(rows, row); err != nil {
			return raster.Damaged(err)
		}
		l.place(dst.Row(c.top+y).Data, l.toElements(samples, row, m.directory.file.bigEndian), c)
	}
	if methods[l.compression].checksum { // It is checked at the end, which may come after rows of padding.
		if _, err := io.CopyN(io.Discard, rows, int64(l.chunkBytes(l.chunkHeight-c.rows)+1)); err != nil && !errors.Is(err, io.EOF) {
			return raster.Damaged(err)
		}
	}
	return nil
}

// place copies a row of a chunk into its row of the image.
func (l *layout) place(dst, src []byte, c chunk) {
	size := l.stored.DType.Size()
	pixel := l.samples * size
	if l.planes == 1 {
		copy(dst[c.left*pixel:], src)
		return
	}
	for to := c.left*pixel + c.plane*size; to < len(dst) && len(src) > 0; to, src = to+pixel, src[size:] {
		copy(dst[to:], src[:size])
	}
}
