package tiff

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
)

// tags hold []int, which are written as longs, or []byte.
type tags map[int]any

func ints(values ...int) []int { return values }

// testPage is a directory and its strips or tiles. Their offsets and sizes are added, unless the tags have them.
type testPage struct {
	tags   tags
	chunks [][]byte
}

func grey(height, width, bits int, more tags, chunks ...[]byte) testPage {
	t := tags{tagHeight: ints(height), tagWidth: ints(width), tagBits: ints(bits)}
	maps.Copy(t, more)
	return testPage{t, chunks}
}

// builder writes files in ways that Writer does not.
type builder struct {
	variant
	bigEndian bool
}

var plain = builder{variant: classic}

func (b builder) number(v, size int) []byte {
	data := binary.LittleEndian.AppendUint64(nil, uint64(v))[:size]
	if b.bigEndian {
		slices.Reverse(data)
	}
	return data
}

func (b builder) file(pages ...testPage) []byte {
	file := append([]byte("II"), b.number(b.version, 2)...)
	if b.bigEndian {
		copy(file, "MM")
	}
	if b.variant == big {
		file = slices.Concat(file, b.number(8, 2), b.number(0, 2))
	}
	link := len(file)
	file = append(file, b.number(0, b.offsetSize)...)
	for _, page := range pages {
		var entries []byte
		file, entries = b.appendData(file, page)
		copy(file[link:], b.number(len(file), b.offsetSize))
		file = slices.Concat(file, b.number(len(entries)/b.entrySize(), b.countSize), entries, b.number(0, b.offsetSize))
		link = len(file) - b.offsetSize
	}
	return file
}

func (b builder) appendData(file []byte, page testPage) (_, entries []byte) {
	var offsets, sizes []int
	for _, chunk := range page.chunks {
		offsets, sizes, file = append(offsets, len(file)), append(sizes, len(chunk)), append(file, chunk...)
	}
	all := tags{tagStripOffsets: offsets, tagStripBytes: sizes}
	if page.tags[tagTileWidth] != nil {
		all = tags{tagTileOffsets: offsets, tagTileBytes: sizes}
	}
	maps.Copy(all, page.tags)
	for _, tag := range slices.Sorted(maps.Keys(all)) {
		data, isBytes := all[tag].([]byte)
		kind := 7
		if !isBytes {
			kind = typeLong
			for _, v := range all[tag].([]int) {
				data = append(data, b.number(v, 4)...)
			}
		}
		value := append(slices.Clone(data), make([]byte, b.offsetSize)...)[:b.offsetSize]
		if len(data) > b.offsetSize {
			value, file = b.number(len(file), b.offsetSize), append(file, data...)
		}
		entries = slices.Concat(entries, b.number(tag, 2), b.number(kind, 2), b.number(len(data)/typeSizes[kind], b.offsetSize), value)
	}
	return file, entries
}

// storage is a way to store any image.
type storage struct {
	builder
	compression, predictor  int
	planar, tiled           bool
	chunkHeight, chunkWidth int
}

func (s storage) page(t tensor.Tensor) testPage {
	height, width, samples := t.Shape[0], t.Shape[1], t.Shape[2]
	page := grey(height, width, 8*t.DType.Size(), tags{
		tagSamples: ints(samples), tagSampleFormat: ints(formatOf(t.DType)), tagCompression: ints(s.compression), tagPredictor: ints(s.predictor),
	})
	if s.tiled {
		page.tags[tagTileHeight], page.tags[tagTileWidth] = ints(s.chunkHeight), ints(s.chunkWidth)
	} else {
		page.tags[tagRowsPerStrip], s.chunkWidth = ints(s.chunkHeight), width
	}
	if s.planar {
		page.tags[tagPlanar], samples = ints(2), 1
	}
	for first := 0; first < t.Shape[2]; first += samples {
		for top := 0; top < height; top += s.chunkHeight {
			for left := 0; left < width; left += s.chunkWidth {
				var chunk []byte
				for y := top; y < top+s.chunkHeight && (s.tiled || y < height); y++ {
					chunk = append(chunk, s.encodeRow(s.row(t, y, left, first, samples), t.DType.Size(), samples)...)
				}
				page.chunks = append(page.chunks, compress(s.compression, chunk))
			}
		}
	}
	return page
}

// row gives the bits of a chunk's samples, which are 0 beyond the image.
func (s storage) row(t tensor.Tensor, y, left, first, samples int) []int {
	values := make([]int, s.chunkWidth*samples)
	for i := range values {
		if x := left + i/samples; y < t.Shape[0] && x < t.Shape[1] {
			var wide [8]byte
			copy(wide[:], t.Row(y).Row(x).Row(first+i%samples).Data)
			values[i] = int(binary.LittleEndian.Uint64(wide[:]))
		}
	}
	return values
}

func (s storage) encodeRow(values []int, size, stride int) (row []byte) {
	if s.predictor == floatPredictor {
		for b := range size {
			for _, v := range values {
				row = append(row, byte(v>>(8*(size-1-b))))
			}
		}
		return differences(row, stride)
	}
	if s.predictor == integerPredictor {
		values = differences(values, stride)
	}
	for _, v := range values {
		row = append(row, s.number(v, size)...)
	}
	return row
}

func differences[T int | byte](values []T, stride int) []T {
	for i := len(values) - 1; i >= stride; i-- {
		values[i] -= values[i-stride]
	}
	return values
}

var zstdEncoder, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))

func compress(compression int, data []byte) (out []byte) {
	switch compression {
	case deflated:
		var buffer bytes.Buffer
		w, _ := zlib.NewWriterLevel(&buffer, zlib.NoCompression)
		_, _ = w.Write(data)
		w.Close()
		return buffer.Bytes()
	case zstandard:
		return zstdEncoder.EncodeAll(data, nil)
	case packBits:
		for run := range slices.Chunk(data, 128) {
			out = append(append(out, byte(len(run)-1)), run...)
		}
		return out
	case lzwCoded: // Literals only, with the table cleared before codes outgrow 9 bits.
		var codes []int
		for i, b := range data {
			if i%200 == 0 {
				codes = append(codes, 256)
			}
			codes = append(codes, int(b))
		}
		return pack(9, append(codes, 257)...)
	}
	return data
}

func pack(bits int, values ...int) []byte {
	out := make([]byte, divideUp(len(values)*bits, 8))
	for i := range len(values) * bits {
		out[i/8] |= byte(values[i/bits]>>(bits-1-i%bits)&1) << (7 - i%8)
	}
	return out
}

// readAll decodes every page.
func readAll(d *Decoder, file []byte) (images []tensor.Tensor, err error) {
	f := bytes.NewReader(file)
	pages, err := Pages(f)
	if err != nil {
		return nil, err
	}
	for _, page := range pages {
		m, err := Open(f, page)
		if err != nil {
			return nil, err
		}
		pixels := new(raster.Buffer).Make(m.Type)
		for i := range pixels.Data {
			pixels.Data[i] = 0xa5
		}
		if err := d.Decode(pixels, m); err != nil {
			return nil, err
		}
		images = append(images, pixels)
	}
	return images, nil
}

func same(a, b tensor.Tensor) bool { return a.Equal(b.Type) && bytes.Equal(a.Data, b.Data) }
