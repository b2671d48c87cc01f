// Package picture reads TIFF, PNG, JPEG, BMP, GIF, WebP and PNM images as tensors of shape [height, width, channels],
// and writes PNG. It is the counterpart of torchvision.io, and detects a file's format from its content.
package picture

import (
	"fmt"
	"image"

	"github.com/pipe/pipe/internal/format/jpeg"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/format/tiff"
	"github.com/pipe/pipe/internal/tensor"
)

// Page says which of a file's images is meant.
type Page = tiff.Page

// Only is the Page of a file that must have no other.
var Only Page

// Pages lists the images in f. For a file with one, it gives Only.
func Pages(f raster.File) ([]Page, error) {
	kind, err := sniff(f)
	if err != nil || kind != tiffFile {
		return []Page{Only}, err
	}
	pages, err := tiff.Pages(f)
	if len(pages) == 1 {
		pages[0] = Only
	}
	return pages, err
}

// ChannelGroups groups a file's Pages into images, if the file says that they are channels. Otherwise it returns nil.
func ChannelGroups(f raster.File, pages []Page) [][]Page { return tiff.ChannelGroups(f, pages) }

// Options say how to convert the decoded pixels.
type Options struct {
	// Channels is 1 to 4 for grey, grey and alpha, RGB or RGBA, or 0 for the file's own.
	Channels int
	// PaletteAsGrey makes a palette image that is read as one channel give shades of grey, and not its indices.
	PaletteAsGrey bool
	// EXIF rotates and flips an image as its EXIF orientation says.
	EXIF bool
	// Missing, if set, replaces NaN, and the value that a file declares to mean no data.
	Missing *float64
	JPEG    jpeg.Decoder
}

// Decoder decodes one image after another, on one goroutine, and keeps its memory for the next.
type Decoder struct {
	options Options
	tiff    tiff.Decoder
	cropper jpeg.Cropper
	file    raster.Buffer
	steps   [2]raster.Buffer // each step reads one and writes the other
	header  raster.Header
}

// NewDecoder gives a Decoder, which holds nothing that needs closing.
func NewDecoder(o Options) *Decoder { return &Decoder{options: o, tiff: tiff.Decoder{JPEG: o.JPEG}} }

// Type returns the type of the result of Decode, from the headers alone.
func (d *Decoder) Type(f raster.File, page Page) (tensor.Type, error) {
	m, err := d.open(f, page, headerBytes)
	if err != nil {
		return tensor.Type{}, err
	}
	d.header = m.Header
	_, result, err := d.options.steps(m.Header)
	return result, err
}

// Header is what the file said of the image that was last given to Type, Decode or DecodeWindow.
func (d *Decoder) Header() raster.Header { return d.header }

// Decode gives an image, in memory that it gets from one call of alloc. That memory need not be zeroed.
// For a file in memory, f is a *bytes.Reader.
func (d *Decoder) Decode(f raster.File, page Page, alloc func(tensor.Type) tensor.Tensor) (tensor.Tensor, error) {
	return d.DecodeWindow(f, page, alloc, nil)
}

// DecodeWindow is Decode for a caller that needs only part of the image. If window is not nil, it is called with the
// image's type and returns that part. Pixels outside it are undefined.
func (d *Decoder) DecodeWindow(f raster.File, page Page, alloc func(tensor.Type) tensor.Tensor, window func(tensor.Type) image.Rectangle) (tensor.Tensor, error) {
	m, err := d.open(f, page, f.Size())
	if err != nil {
		return tensor.Tensor{}, err
	}
	d.header = m.Header
	steps, result, err := d.options.steps(m.Header)
	if err != nil {
		return tensor.Tensor{}, err
	}
	wanted := image.Rect(0, 0, m.Shape[1], m.Shape[0])
	if window != nil {
		wanted = d.options.orientation(m.Header).Stored(window(result), m.Type)
	}
	memory := func(step int, t tensor.Type) tensor.Tensor {
		if step == len(steps) {
			return alloc(t)
		}
		return d.steps[step%2].Make(t)
	}
	pixels := memory(0, m.Type)
	if err := m.decode(pixels, wanted); err != nil {
		return tensor.Tensor{}, err
	}
	if missing := d.options.Missing; missing != nil && (m.NoData != nil || m.DType.IsFloat()) {
		raster.FillGaps(pixels, m.GapMarker(), *missing)
	}
	for i, s := range steps {
		next := memory(i+1, s.result)
		s.apply(next, pixels)
		pixels = next
	}
	return pixels, nil
}

// step is one change to decoded pixels.
type step struct {
	result tensor.Type
	apply  func(dst, src tensor.Tensor)
}

// steps lists what is to be done to a decoded image, and gives the type of the outcome.
func (o Options) steps(h raster.Header) (steps []step, t tensor.Type, err error) {
	t = h.Type
	if h.Palette != nil && (o.Channels > 1 || o.Channels == 1 && o.PaletteAsGrey) {
		if t, err = raster.NewType(tensor.Uint8, t.Shape[0], t.Shape[1], 4); err != nil {
			return nil, t, err
		}
		steps = append(steps, step{t, func(dst, src tensor.Tensor) { raster.LookUp(dst, src, h.Palette) }})
	}
	if o.Channels != 0 && o.Channels != t.Shape[2] {
		if t.Shape[2] > 4 {
			return nil, t, fmt.Errorf("its %d channels are neither grey nor RGB, so they cannot become %d; remove channels", t.Shape[2], o.Channels)
		}
		if t, err = raster.NewType(t.DType, t.Shape[0], t.Shape[1], o.Channels); err != nil {
			return nil, t, err
		}
		steps = append(steps, step{t, raster.ConvertChannels})
	}
	if turn := o.orientation(h); !turn.Upright() {
		t = turn.Type(t)
		steps = append(steps, step{t, turn.Apply})
	}
	return steps, t, nil
}

func (o Options) orientation(h raster.Header) raster.Orientation {
	if !o.EXIF {
		return 0
	}
	return h.Orientation
}
