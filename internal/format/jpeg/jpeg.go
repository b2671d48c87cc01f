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
// If libturbojpeg reports any error or warning, Go's decoder decodes the file instead.
func (d Decoder) Decode(dst tensor.Tensor, data []byte, h Header) error {
	if d.turbo != nil && d.decodeTurbo(dst, data, h) {
		return nil
	}
	if bytes.Count(data, []byte{0xff, startOfScan}) > maxScans {
		return fmt.Errorf("the JPEG is over the limit of %d scans", maxScans)
	}
	m, err := jpeg.Decode(bytes.NewReader(data))
	switch {
	case errors.Is(err, jpeg.FormatError("short Huffman data")):
		return raster.ErrCutOff
	case err != nil && d.turbo == nil:
		return fmt.Errorf("%w; if other programs read it, use decoder: turbo", raster.Damaged(err))
	case err != nil:
		return raster.Damaged(err)
	}
	return raster.FromImage(dst, m)
}

func (d Decoder) decodeTurbo(dst tensor.Tensor, data []byte, h Header) bool {
	if h.components <= 3 {
		return d.turbo.Decode(dst.Data, dst.Shape, dst.Shape[1:].Size(), data)
	}
	inks := tensor.New(tensor.Uint8, h.Shape.With(2, 4)...)
	if !d.turbo.Decode(inks.Data, inks.Shape, inks.Shape[1:].Size(), data) {
		return false
	}
	for i := range inks.Data { // In a JPEG, 255 is no ink.
		inks.Data[i] ^= 0xff
	}
	raster.FromCMYK(dst, inks)
	return true
}
