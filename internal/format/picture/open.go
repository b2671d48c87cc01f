package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io"

	"github.com/pipe/pipe/internal/format/jpeg"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/format/tiff"
	"github.com/pipe/pipe/internal/tensor"
)

// headerBytes is enough for the headers of most PNG and JPEG files.
const headerBytes = 32 << 10

// opened is an image whose header has been read.
type opened struct {
	raster.Header
	decode func(dst tensor.Tensor, wanted image.Rectangle) error
}

// open reads a page's header. Of a PNG or a JPEG it reads want bytes, or more if the header is longer.
// The result can be decoded only if the whole file was read.
func (d *Decoder) open(f raster.File, page Page, want int64) (opened, error) {
	kind, err := sniff(f)
	switch {
	case err != nil:
		return opened{}, err
	case kind == tiffFile:
		return d.openTIFF(f, page)
	case f.Size() > raster.MaxBytes:
		return opened{}, errors.New("the file is over the limit of 1 GiB for a PNG or a JPEG")
	}
	data := d.file.Bytes(int(min(want, f.Size())))
	if n, err := f.ReadAt(data, 0); n < len(data) {
		return opened{}, raster.Damaged(err)
	}
	var m opened
	if kind == pngFile {
		m, err = openPNG(data, int(f.Size()))
	} else {
		m, err = d.openJPEG(data, int(f.Size()))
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

type fileKind int

const (
	tiffFile fileKind = iota + 1
	pngFile
	jpegFile
)

// ErrNotImage is the error of a file that is not in any known image format.
var ErrNotImage = errors.New("not a TIFF, PNG or JPEG image")

// otherFormats are recognised only to be named in the error.
var otherFormats = []struct {
	at              int
	signature, name string
}{
	{0, "GIF8", "GIF"}, {8, "WEBP", "WebP"}, {4, "ftyphei", "HEIC"}, {4, "ftypavif", "AVIF"}, {4, "jP  ", "JPEG 2000"}, {0, "BM", "BMP"},
}

func sniff(f raster.File) (fileKind, error) {
	head := make([]byte, 24)
	n, err := f.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	has := func(at int, signature string) bool { return bytes.HasPrefix(head[min(at, n):n], []byte(signature)) }
	switch {
	case n == 0:
		return 0, fmt.Errorf("%w: the file is empty", ErrNotImage)
	case has(0, jpeg.Signature):
		return jpegFile, nil
	case has(0, pngSignature):
		return pngFile, nil
	case tiff.HasSignature(head[:n]):
		return tiffFile, nil
	}
	for _, other := range otherFormats {
		if has(other.at, other.signature) {
			return 0, fmt.Errorf("a %s image cannot be read; convert it to TIFF, PNG or JPEG", other.name)
		}
	}
	return 0, fmt.Errorf("%w: the file starts with %+q", ErrNotImage, head[:n])
}
