package tiff

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pipe/pipe/internal/format/raster"
)

// Image is a page whose tags have been checked against the limits and the file's size.
type Image struct {
	raster.Header
	layout     *layout
	directory  *directory
	chunks     []chunk
	jpegTables []byte
}

// chunk is one strip or tile.
type chunk struct {
	offset, size     int // in the file
	plane, top, left int
	rows             int // the number of its rows that lie within the image
}

// Open reads the tags of one of f's Pages.
func Open(f raster.File, page Page) (*Image, error) {
	c, err := openContainer(f)
	if err != nil {
		return nil, err
	}
	d, err := c.directory(page.directory)
	if err != nil {
		return nil, err
	}
	l, err := readLayout(d)
	if err != nil {
		return nil, err
	}
	m := &Image{layout: l, directory: d}
	m.Type, m.Orientation = l.stored, raster.Orientation(d.int(tagOrientation, 0))
	switch l.photometric {
	case cmyk:
		m.Shape = m.Shape.With(2, l.samples-1)
	case paletted:
		m.Palette = readPalette(d, 1<<l.bits)
	}
	m.NoData = readNoData(*d)
	m.jpegTables, _ = d.values(tagJPEGTables, 1<<13)
	m.chunks = readChunks(d, l, page.shift)
	return m, d.err
}

// readNoData reads a number that is stored as text. It takes a copy of the directory, so that a damaged tag fails nothing.
func readNoData(d directory) *float64 {
	text, _ := d.values(tagNoData, 64)
	if len(text) == 0 {
		return nil
	}
	value, err := strconv.ParseFloat(strings.Trim(string(text), "\x00 "), 64)
	if err != nil {
		return nil
	}
	return new(value)
}

// readPalette turns all the reds, greens and blues, of 16 bits, into RGBA bytes.
func readPalette(d *directory, colours int) []byte {
	levels := d.ints(tagColorMap, 3*colours)
	if len(levels) < 3*colours {
		d.fail(damaged("its palette has too few colours"))
		return nil
	}
	shift := 8
	if slices.Max(levels) <= math.MaxUint8 { // Some writers store 8 bits, against the standard.
		shift = 0
	}
	palette := make([]byte, 0, 4*colours)
	for i := range colours {
		palette = append(palette, byte(levels[i]>>shift), byte(levels[colours+i]>>shift), byte(levels[2*colours+i]>>shift), math.MaxUint8)
	}
	return palette
}

func readChunks(d *directory, l *layout, shift int) []chunk {
	offsetsTag, sizesTag := tagStripOffsets, tagStripBytes
	if l.tiled && d.int(tagTileOffsets, -1) >= 0 { // Some writers list their tiles as strips.
		offsetsTag, sizesTag = tagTileOffsets, tagTileBytes
	}
	across, perPlane := l.across(), l.across()*l.down()
	count := l.planes * perPlane
	if count > maxChunks {
		d.fail(unsupported("more than %d strips or tiles in a page", maxChunks))
		return nil
	}
	offsets, sizes := d.ints(offsetsTag, count), d.ints(sizesTag, count)
	if len(offsets) < count || len(sizes) < count && l.compression != uncompressed {
		d.fail(damaged("it lists too few of its %d strips or tiles", count))
		return nil
	}
	chunks, total := make([]chunk, count), 0
	for i := range chunks {
		c := chunk{offset: offsets[i] + shift, plane: i / perPlane, top: i % perPlane / across * l.chunkHeight, left: i % across * l.chunkWidth}
		c.rows = min(l.chunkHeight, l.height-c.top)
		if c.size = l.chunkBytes(c.rows); i < len(sizes) && (l.compression != uncompressed || sizes[i] < c.size) {
			c.size = sizes[i]
		}
		if !d.file.holds(c.offset, c.size) || raster.CheckExpansion(l.chunkBytes(c.rows), c.size, methods[l.compression].bestRatio) != nil {
			d.fail(raster.ErrCutOff)
			return nil
		}
		chunks[i], total = c, total+c.size
	}
	if total > int(d.file.data.Size())+raster.MaxBytes { // Equal tiles may share their bytes, but not so often that decoding never ends.
		d.fail(damaged("its strips or tiles overlap"))
	}
	return chunks
}

// maxChunks limits the strips or tiles of a page: the largest image in the smallest tiles has this many for each of four planes.
const maxChunks = 4 * raster.MaxPixels / (16 * 16)
