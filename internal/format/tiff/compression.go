package tiff

import (
	"bufio"
	"bytes"
	"io"
	"math/bits"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/image/ccitt"
	"golang.org/x/image/tiff/lzw"

	"github.com/pipe/pipe/internal/format/jpeg"
	"github.com/pipe/pipe/internal/format/raster"
)

// method is what is known of a kind of compression.
type method struct {
	bestRatio int
	predicts  bool // a predictor may have been applied first
	checksum  bool
}

var methods = map[int]method{
	uncompressed: {bestRatio: 1},
	packBits:     {bestRatio: 64},
	lzwCoded:     {bestRatio: 4096, predicts: true},
	deflated:     {bestRatio: raster.DeflateRatio, predicts: true, checksum: true},
	oldDeflated:  {bestRatio: raster.DeflateRatio, predicts: true, checksum: true},
	zstandard:    {bestRatio: 1 << 15, predicts: true, checksum: true},
	faxGroup3:    {bestRatio: 1 << 20},
	faxGroup4:    {bestRatio: 1 << 20},
	jpegCoded:    {bestRatio: jpeg.BestRatio},
}

// otherMethods names the kinds that cannot be read, for the error.
var otherMethods = map[int]string{
	2: "CCITT run-length", 6: "old-style JPEG", 33003: "JPEG 2000", 33005: "JPEG 2000", 34712: "JPEG 2000",
	34887: "LERC", 34925: "LZMA", 50001: "WebP", 50002: "JPEG XL",
}

// decompress gives a chunk's rows, each of rowBytes.
func (d *Decoder) decompress(m *Image, c chunk) (io.Reader, error) {
	const lowBitFirst = 2
	var stored io.Reader = io.NewSectionReader(m.directory.file.data, int64(c.offset), int64(c.size))
	if m.layout.compression == jpegCoded {
		return d.decodeJPEG(m, c, stored)
	}
	if m.directory.int(tagFillOrder, 1) == lowBitFirst {
		stored = bitReverser{stored}
	}
	if d.input == nil {
		d.input = bufio.NewReaderSize(nil, 64<<10)
	}
	d.input.Reset(stored)
	rows, err := d.expand(m.layout, c)
	if err == nil && m.layout.isSubsampled() {
		rows, err = d.upsample(m.layout, c, rows)
	}
	if err != nil {
		return nil, raster.Damaged(err)
	}
	return rows, nil
}

// expand puts a decompressor on d.input.
func (d *Decoder) expand(l *layout, c chunk) (io.Reader, error) {
	switch l.compression {
	case packBits:
		return &packBitsReader{input: d.input}, nil
	case lzwCoded:
		return lzw.NewReader(d.input, lzw.MSB, 8), nil
	case deflated, oldDeflated:
		return d.inflate()
	case zstandard:
		return d.unzstd()
	case faxGroup3:
		return ccitt.NewReader(d.input, ccitt.MSB, ccitt.Group3, l.chunkWidth, c.rows, &ccitt.Options{Invert: true}), nil
	case faxGroup4:
		return ccitt.NewReader(d.input, ccitt.MSB, ccitt.Group4, l.chunkWidth, c.rows, &ccitt.Options{Invert: true}), nil
	}
	return d.input, nil
}

func (d *Decoder) inflate() (_ io.Reader, err error) {
	if used, ok := d.inflater.(zlib.Resetter); ok {
		return d.inflater, used.Reset(d.input, nil)
	}
	d.inflater, err = zlib.NewReader(d.input)
	return d.inflater, err
}

func (d *Decoder) unzstd() (_ io.Reader, err error) {
	if d.zstd != nil {
		return d.zstd, d.zstd.Reset(d.input)
	}
	// With a concurrency of 1 it starts no goroutine, so it needs no closing.
	d.zstd, err = zstd.NewReader(d.input, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	return d.zstd, err
}

// decodeJPEG makes a whole JPEG of the page's shared tables and one chunk.
func (d *Decoder) decodeJPEG(m *Image, c chunk, stored io.Reader) (io.Reader, error) {
	const marker = 2 // The tables and the chunk each start with one, and the tables end with one.
	if c.size < marker || c.size > raster.MaxBytes {
		return nil, damaged("a JPEG strip or tile has %d bytes", c.size)
	}
	// Only the TIFF knows whether the channels are RGB or YCbCr. Adobe's segment tells the decoder.
	head := []byte("\xff\xd8\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00")
	if m.layout.photometric == yCbCr {
		head[len(head)-1] = 1
	}
	if len(m.jpegTables) > 2*marker {
		head = append(head, m.jpegTables[marker:len(m.jpegTables)-marker]...)
	}
	data := d.coded.Bytes(len(head) + c.size - marker)
	if _, err := io.ReadFull(stored, data[len(head)-marker:]); err != nil {
		return nil, raster.Damaged(err)
	}
	copy(data, head)
	h, err := jpeg.ReadHeader(data)
	if err != nil {
		return nil, err
	}
	// The last strip may be padded to the height of the others, and a lone one to a whole number of blocks.
	if l := m.layout; h.Shape[0] < c.rows || h.Shape[0] > l.chunkHeight+32 || h.Shape[1] != l.chunkWidth || h.Shape[2] != l.chunkSamples() {
		return nil, damaged("a JPEG of %v fills a strip or tile of %d×%d", h.Shape, l.chunkHeight, l.chunkWidth)
	}
	pixels := d.expanded.Make(h.Type)
	return bytes.NewReader(pixels.Data), d.JPEG.Decode(pixels, data, h)
}

// bitReverser reverses the bits of each byte.
type bitReverser struct{ io.Reader }

func (r bitReverser) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, b := range p[:n] {
		p[i] = bits.Reverse8(b)
	}
	return n, err
}

// packBitsReader undoes PackBits: a count n ≥ 0 is followed by n+1 literal bytes, and n < 0 by one byte to repeat 1-n times.
type packBitsReader struct {
	input  *bufio.Reader
	run    []byte // the unread part of the latest run
	buffer [128]byte
}

func (r *packBitsReader) Read(p []byte) (int, error) {
	for len(r.run) == 0 {
		if err := r.nextRun(); err != nil {
			r.run = nil
			return 0, err
		}
	}
	n := copy(p, r.run)
	r.run = r.run[n:]
	return n, nil
}

func (r *packBitsReader) nextRun() error {
	code, err := r.input.ReadByte()
	switch n := int(int8(code)); {
	case err != nil || n == -128:
	case n >= 0:
		r.run = r.buffer[:n+1]
		_, err = io.ReadFull(r.input, r.run)
	default:
		r.run = r.buffer[:1-n]
		code, err = r.input.ReadByte()
		for i := range r.run {
			r.run[i] = code
		}
	}
	return err
}
