package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"math"

	"github.com/pipe/pipe/internal/format/jpeg"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/format/tiff"
	"github.com/pipe/pipe/internal/tensor"
)

// headerBytes is enough for the headers of most files.
const headerBytes = 32 << 10

// opened is an image whose header has been read.
type opened struct {
	raster.Header
	decode func(dst tensor.Tensor, wanted image.Rectangle) error
}

// open reads a page's header. Unless the file is a TIFF, it reads want bytes, or more if the header is longer.
// The result can be decoded only if the whole file was read.
func (d *Decoder) open(f raster.File, page Page, want int64) (opened, error) {
	kind, err := sniff(f)
	switch {
	case err != nil:
		return opened{}, err
	case kind == tiffFile:
		return d.openTIFF(f, page)
	case f.Size() > raster.MaxBytes:
		return opened{}, errors.New("the file is over the limit of 1 GiB for an image that is not a TIFF")
	}
	data := d.file.Bytes(int(min(want, f.Size())))
	if n, err := f.ReadAt(data, 0); n < len(data) {
		return opened{}, raster.Damaged(err)
	}
	var m opened
	switch size := int(f.Size()); kind {
	case pngFile:
		m, err = openPNG(data, size)
	case bmpFile:
		m, err = openBMP(data, size)
	case gifFile:
		m, err = openGIF(data, size)
	case webpFile:
		m, err = openWebP(data, size)
	case pnmFile:
		m, err = openPNM(data, size)
	default:
		m, err = d.openJPEG(data, size)
	}
	if errors.Is(err, raster.ErrCutOff) && want < f.Size() {
		return d.open(f, page, 16*want)
	}
	return m, err
}

func (d *Decoder) openTIFF(f raster.File, page Page) (opened, error) {
	if page == Only {
		pages, err := tiff.Pages(f)
		if err != nil {
			return opened{}, err
		}
		if len(pages) > 1 {
			return opened{}, fmt.Errorf("the TIFF has %d pages where one image is expected; split it, or give stacks a source of their own", len(pages))
		}
		page = pages[0]
	}
	m, err := tiff.Open(f, page)
	if err != nil {
		return opened{}, err
	}
	return opened{m.Header, func(dst tensor.Tensor, _ image.Rectangle) error { return d.tiff.Decode(dst, m) }}, nil
}

func (d *Decoder) openJPEG(data []byte, fileSize int) (opened, error) {
	h, err := jpeg.ReadHeader(data)
	if err != nil {
		return opened{}, err
	}
	m := opened{raster.Header{Type: h.Type}, func(dst tensor.Tensor, wanted image.Rectangle) error {
		return d.cropper.Decode(d.options.JPEG, dst, data, h, wanted)
	}}
	if h.EXIF != nil {
		m.Orientation = tiff.Orientation(bytes.NewReader(h.EXIF))
	}
	return m, raster.CheckExpansion(h.Bytes(), fileSize, jpeg.BestRatio)
}

// copiedType is raster.NewType for a format whose decoder makes a copy of its own, as RGBA. That halves the limit on
// pixels, and 16 bits halve it again.
func copiedType(format string, dtype tensor.DType, height, width, channels int) (tensor.Type, error) {
	t, err := raster.NewType(dtype, height, width, channels)
	if most := raster.MaxPixels / 2 / dtype.Size(); err == nil && height*width > most {
		err = fmt.Errorf("a %v %s of %d×%d is over the limit of %d pixels; convert it to TIFF", dtype, format, height, width, most)
	}
	return t, err
}

// opaquePalette turns up to 256 RGB colours into RGBA.
func opaquePalette(colours []byte) []byte {
	palette := make([]byte, 0, 4*256)
	for i := range min(len(colours)/3, 256) {
		palette = append(append(palette, colours[3*i:][:3]...), math.MaxUint8)
	}
	return palette
}
