package tiff

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/zlib"

	"github.com/pipe/pipe/internal/tensor"
)

// stripBytes is about how much of a page goes into one strip.
const stripBytes = 256 << 10

// Check reports why a tensor of this type cannot be a page, if it cannot. Its height and width may be unknown.
func Check(t tensor.Type) error {
	switch {
	case len(t.Shape) != 2 && len(t.Shape) != 3 || slices.Contains(t.Shape, 0):
		return fmt.Errorf("a TIFF page is [height, width] or [height, width, channels], not %v", t.Shape)
	case channelsOf(t) > math.MaxUint16:
		return fmt.Errorf("a TIFF page has at most %d channels, not %d", math.MaxUint16, channelsOf(t))
	case formatOf(t.DType) == 0:
		return fmt.Errorf("a TIFF page holds integers or floats, not %v; add a cast", t.DType)
	}
	return nil
}

func channelsOf(t tensor.Type) int { return t.Shape[2:].Last() }

func formatOf(dtype tensor.DType) int {
	for format, dtypes := range sampleTypes {
		if slices.Contains(dtypes, dtype) {
			return format
		}
	}
	return 0
}

// Writer streams pages to a file, in deflated strips. Their directories follow at the end, once it is known
// whether the file needs BigTIFF's 64-bit offsets.
type Writer struct {
	file       io.WriteSeeker
	size       int64
	maxClassic int64
	pages      []writtenPage
	deflater   *zlib.Writer
	strip      bytes.Buffer
}

type writtenPage struct {
	tensor.Type
	rowsPerStrip   int
	offsets, sizes []int64
}

// NewWriter starts a TIFF in an empty file.
func NewWriter(file io.WriteSeeker) *Writer {
	return &Writer{file: file, maxClassic: math.MaxUint32, deflater: zlib.NewWriter(nil)}
}

// WritePage appends a tensor whose type passes Check.
func (w *Writer) WritePage(t tensor.Tensor) error {
	if err := Check(t.Type); err != nil {
		return err
	}
	if w.size == 0 {
		if err := w.write(make([]byte, maxHeaderSize)); err != nil {
			return err
		}
	}
	rowBytes := len(t.Data) / t.Shape[0]
	page := writtenPage{Type: t.Type, rowsPerStrip: min(max(stripBytes/rowBytes, 1), t.Shape[0])}
	for rows := range slices.Chunk(t.Data, page.rowsPerStrip*rowBytes) {
		start := w.size
		if err := w.writeStrip(rows); err != nil {
			return err
		}
		page.offsets, page.sizes = append(page.offsets, start), append(page.sizes, w.size-start)
	}
	w.pages = append(w.pages, page)
	return nil
}

func (w *Writer) writeStrip(rows []byte) error {
	w.strip.Reset()
	w.deflater.Reset(&w.strip)
	_, err := w.deflater.Write(rows)
	if err := errors.Join(err, w.deflater.Close()); err != nil {
		return err
	}
	return w.write(w.strip.Bytes())
}

func (w *Writer) write(data []byte) error {
	n, err := w.file.Write(data)
	w.size += int64(n)
	return err
}

// Close finishes the TIFF. It leaves the file open.
func (w *Writer) Close() error {
	if len(w.pages) == 0 {
		return errors.New("a TIFF needs at least one page")
	}
	if err := w.write(make([]byte, w.size%2)); err != nil { // Directories start on even offsets.
		return err
	}
	d, first := classic, w.size
	directories := d.directories(w.pages, first)
	if first+int64(len(directories)) > w.maxClassic {
		d, directories = big, big.directories(w.pages, first)
	}
	if err := w.write(directories); err != nil {
		return err
	}
	if _, err := w.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err := w.file.Write(d.header(first))
	return err
}

func (d variant) header(firstDirectory int64) []byte {
	header := appendNumber([]byte("II"), int64(d.version), 2)
	if d == big {
		header = appendNumber(header, int64(d.offsetSize), 4)
	}
	return appendNumber(header, firstDirectory, d.offsetSize)
}

// directories encodes the chain of the pages' directories, each followed by the values that do not fit in it.
func (d variant) directories(pages []writtenPage, start int64) []byte {
	var out []byte
	for i, page := range pages {
		fields := page.fields(d)
		end := start + int64(len(out)+d.countSize+len(fields)*d.entrySize()+d.offsetSize)
		var spilled []byte
		out = appendNumber(out, int64(len(fields)), d.countSize)
		for _, f := range fields {
			out = appendNumber(appendNumber(out, int64(f.tag), 2), int64(f.kind), 2)
			out = appendNumber(out, int64(len(f.values)), d.offsetSize)
			if values := f.encode(); len(values) > d.offsetSize {
				out = appendNumber(out, end+int64(len(spilled)), d.offsetSize)
				spilled = append(spilled, values...)
			} else {
				out = append(append(out, values...), make([]byte, d.offsetSize-len(values))...)
			}
		}
		next := end + int64(len(spilled))
		if i == len(pages)-1 {
			next = 0
		}
		out = append(appendNumber(out, next, d.offsetSize), spilled...)
	}
	return out
}

// field is a directory's entry, to be written.
type field struct {
	tag, kind int
	values    []int64
}

func (f field) encode() (data []byte) {
	for _, v := range f.values {
		data = appendNumber(data, v, typeSizes[f.kind])
	}
	return data
}

// fields lists the page's entries, in the order of their tags. Only 1 to 4 channels of uint8 or uint16 are
// marked as colour and alpha; others are measurements.
func (p writtenPage) fields(d variant) []field {
	channels := channelsOf(p.Type)
	photometric, extra := blackIsZero, make([]int64, channels-1)
	if (p.DType == tensor.Uint8 || p.DType == tensor.Uint16) && channels <= 4 {
		if channels >= 3 {
			photometric, extra = rgb, extra[2:]
		}
		copy(extra, []int64{straightAlpha})
	}
	repeat := func(v, n int) []int64 { return slices.Repeat([]int64{int64(v)}, n) }
	fields := []field{
		{tagWidth, typeLong, repeat(p.Shape[1], 1)},
		{tagHeight, typeLong, repeat(p.Shape[0], 1)},
		{tagBits, typeShort, repeat(8*p.DType.Size(), channels)},
		{tagCompression, typeShort, repeat(deflated, 1)},
		{tagPhotometric, typeShort, repeat(photometric, 1)},
		{tagStripOffsets, d.offsetType, p.offsets},
		{tagSamples, typeShort, repeat(channels, 1)},
		{tagRowsPerStrip, typeLong, repeat(p.rowsPerStrip, 1)},
		{tagStripBytes, d.offsetType, p.sizes},
		{tagPlanar, typeShort, repeat(1, 1)},
		{tagExtraSamples, typeShort, extra},
		{tagSampleFormat, typeShort, repeat(formatOf(p.DType), channels)},
	}
	return slices.DeleteFunc(fields, func(f field) bool { return len(f.values) == 0 })
}

// appendNumber appends the low size bytes of v, least significant first.
func appendNumber(data []byte, v int64, size int) []byte {
	return binary.LittleEndian.AppendUint64(data, uint64(v))[:len(data)+size]
}
