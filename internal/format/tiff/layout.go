package tiff

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
)

// layout is how a page's pixels are stored: as a grid of chunks, which are strips or tiles, for each plane.
type layout struct {
	stored                  tensor.Type // of the samples, before any change of colours
	height, width, samples  int
	bits, format            int
	photometric             int
	compression, predictor  int
	planes                  int // 1, or one for each sample
	tiled                   bool
	chunkHeight, chunkWidth int
	unitHeight, unitWidth   int // the pixels that share their chroma
}

func readLayout(d *directory) (*layout, error) {
	l := &layout{
		height: d.int(tagHeight, 0), width: d.int(tagWidth, 0), samples: d.int(tagSamples, 1),
		bits: d.int(tagBits, 1), format: d.int(tagSampleFormat, unsigned),
		photometric: d.int(tagPhotometric, blackIsZero),
		compression: d.int(tagCompression, uncompressed), predictor: noPredictor,
		planes: 1, unitHeight: 1, unitWidth: 1,
	}
	for _, read := range []func(*directory) error{l.readSamples, l.readGrid, l.readCompression, l.readColours} {
		if err := read(d); err != nil || d.err != nil {
			return nil, cmp.Or(d.err, err)
		}
	}
	return l, nil
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("a TIFF with "+format+" cannot be read; convert it to a plain TIFF or a PNG", args...)
}

func (l *layout) readSamples(d *directory) (err error) {
	const undefinedFormat = 4
	if l.format == undefinedFormat {
		l.format = unsigned
	}
	if l.samples > math.MaxUint16 {
		return damaged("it claims %d samples a pixel", l.samples)
	}
	if bits := d.ints(tagBits, l.samples); len(slices.Compact(bits)) > 1 || len(slices.Compact(d.ints(tagSampleFormat, l.samples))) > 1 {
		return unsupported("channels of different types")
	}
	if d.int(tagDepth, 1) > 1 {
		return unsupported("several planes of depth in one page")
	}
	dtype := l.dtype()
	if dtype == tensor.Invalid {
		return unsupported("%d-bit samples of format %d", l.bits, l.format)
	}
	l.stored, err = raster.NewType(dtype, l.height, l.width, l.samples)
	return err
}

// dtype is the narrowest type that holds a sample.
func (l *layout) dtype() tensor.DType {
	if l.format == unsigned && l.bits == 64 {
		return tensor.Int64
	}
	for _, dtype := range sampleTypes[l.format] {
		if bits := 8 * dtype.Size(); l.bits == bits || l.bits > 0 && l.bits < bits && l.format != floating && bits <= 32 {
			return dtype
		}
	}
	return tensor.Invalid
}

func (l *layout) readGrid(d *directory) error {
	const separatePlanes = 2
	if d.int(tagPlanar, 1) == separatePlanes {
		l.planes = l.samples
	}
	l.chunkHeight, l.chunkWidth = d.int(tagTileHeight, 0), d.int(tagTileWidth, 0)
	if l.tiled = l.chunkWidth > 0; !l.tiled {
		l.chunkHeight, l.chunkWidth = min(cmp.Or(d.int(tagRowsPerStrip, 0), l.height), l.height), l.width
		return nil
	}
	// Tiles reach beyond the image's edges, and all of them have to be decompressed.
	_, err := raster.NewType(l.stored.DType, l.chunkHeight, l.chunkWidth, l.samples)
	if err != nil || l.down()*l.across()*l.planes*l.chunkBytes(l.chunkHeight) > 2*raster.MaxBytes {
		return damaged("its tiles are %d×%d", l.chunkHeight, l.chunkWidth)
	}
	return nil
}

func (l *layout) readCompression(d *directory) error {
	const twoDimensional, padded = 1, 4
	method, known := methods[l.compression]
	if method.predicts {
		l.predictor = d.int(tagPredictor, noPredictor)
	}
	switch {
	case !known:
		return unsupported("%s compression", cmp.Or(otherMethods[l.compression], fmt.Sprint("type ", l.compression)))
	case l.compression == faxGroup3 && d.int(tagGroup3Options, 0)&(twoDimensional|padded) != 0:
		return unsupported("two-dimensional or padded CCITT Group 3 compression")
	case (l.compression == faxGroup3 || l.compression == faxGroup4) && l.bits*l.chunkSamples() != 1:
		return damaged("CCITT compression is for one bit a pixel")
	case l.compression == jpegCoded && (l.bits != 8 || l.chunkSamples() != 1 && l.chunkSamples() != 3):
		return unsupported("JPEG compression of %d channels of %d bits", l.samples, l.bits)
	case l.predictor < noPredictor || l.predictor > floatPredictor || l.predictor != noPredictor && l.isPacked():
		return unsupported("predictor %d on %d-bit samples", l.predictor, l.bits)
	}
	return nil
}

func (l *layout) readColours(d *directory) error {
	const cmykInks = 1
	switch l.photometric {
	case whiteIsZero, blackIsZero, rgb:
		return nil
	case paletted:
		if l.samples == 1 && l.format == unsigned && l.bits <= 16 {
			return nil
		}
	case cmyk:
		if l.samples >= 4 && !l.isPacked() && d.int(tagInkSet, cmykInks) == cmykInks {
			return nil
		}
	case yCbCr:
		if l.samples == 3 && l.stored.DType == tensor.Uint8 && !l.isPacked() {
			return l.readSubsampling(d)
		}
	}
	return unsupported("photometric interpretation %d and %d channels of %d bits", l.photometric, l.samples, l.bits)
}

func (l *layout) readSubsampling(d *directory) error {
	if l.compression == jpegCoded && l.planes == 1 { // The JPEG decoder upsamples the chroma itself.
		return nil
	}
	l.unitHeight, l.unitWidth = 2, 2
	if factors := d.ints(tagSubsampling, 2); len(factors) == 2 {
		l.unitHeight, l.unitWidth = factors[1], factors[0]
	}
	if min(l.unitHeight, l.unitWidth) < 1 || max(l.unitHeight, l.unitWidth) > 4 {
		return damaged("its chroma is subsampled %d×%d", l.unitHeight, l.unitWidth)
	}
	if l.isSubsampled() && (l.planes > 1 || l.predictor != noPredictor) {
		return unsupported("subsampled chroma in planes, or with a predictor,")
	}
	return nil
}

// isPacked reports whether a sample is narrower than its element type.
func (l *layout) isPacked() bool { return l.bits != 8*l.stored.DType.Size() }

func (l *layout) isSubsampled() bool { return l.unitHeight*l.unitWidth > 1 }

func (l *layout) across() int { return divideUp(l.width, l.chunkWidth) }
func (l *layout) down() int   { return divideUp(l.height, l.chunkHeight) }

// chunkSamples is the number of samples that a chunk holds of each pixel.
func (l *layout) chunkSamples() int { return l.samples / l.planes }

// rowBytes is the size of one row of a chunk, with every pixel's own chroma.
func (l *layout) rowBytes() int { return divideUp(l.chunkWidth*l.chunkSamples()*l.bits, 8) }

// chunkBytes is the size of that many rows of a chunk, decompressed.
func (l *layout) chunkBytes(rows int) int {
	if l.isSubsampled() {
		return divideUp(rows, l.unitHeight) * divideUp(l.chunkWidth, l.unitWidth) * (l.unitHeight*l.unitWidth + 2)
	}
	return rows * l.rowBytes()
}

func divideUp(a, b int) int { return (a + b - 1) / b }
