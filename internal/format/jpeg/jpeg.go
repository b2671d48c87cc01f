// Package jpeg decodes JPEG images with libturbojpeg or with Go's own decoder.
package jpeg

import (
	"bytes"
	"errors"
	"fmt"
	"image/jpeg"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/format/turbojpeg"
	"github.com/pipe/pipe/internal/tensor"
)

// BestRatio bounds how far Huffman coding compresses: a block costs at least a bit.
const BestRatio = 2048

// maxScans limits the passes of a progressive image, each of which visits every block. Encoders make about ten.
const maxScans = 1000

// Decoder is a choice between the two decoders, whose pixels differ a little. The zero value is Go's.
type Decoder struct{ turbo *turbojpeg.Library }

// Choose gives the decoder of that name: "go", "turbo", or "auto" for turbo where it is installed.
func Choose(name string) (Decoder, error) {
	if name == "go" {
		return Decoder{}, nil
	}
	turbo, err := turbojpeg.Load()
	if err != nil && name == "turbo" {
		return Decoder{}, fmt.Errorf("%w; install it, or set decoder: go", err)
	}
	return Decoder{turbo}, nil
}

// String is "go" or "turbo".
func (d Decoder) String() string {
	if d.turbo == nil {
		return "go"
	}
	return "turbo"
}

// Decode writes the image in data, whose header is h, to dst, which has h's type.
// Go's decoder takes CMYK, and has the last word on a file that libturbojpeg has any doubt about.
func (d Decoder) Decode(dst tensor.Tensor, data []byte, h Header) error {
	if d.turbo != nil && h.components <= 3 && d.turbo.Decode(dst, data) {
		return nil
	}
	if bytes.Count(data, []byte{0xff, startOfScan}) > maxScans {
		return fmt.Errorf("the JPEG is over the limit of %d scans", maxScans)
	}
	m, err := jpeg.Decode(bytes.NewReader(data))
	if errors.Is(err, jpeg.FormatError("short Huffman data")) {
		return raster.ErrCutOff
	} else if err != nil {
		return raster.Damaged(err)
	}
	return raster.FromImage(dst, m)
}
