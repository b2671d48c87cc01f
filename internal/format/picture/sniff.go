package picture

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/pipe/pipe/internal/format/jpeg"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/format/tiff"
)

type fileKind int

const (
	tiffFile fileKind = iota + 1
	pngFile
	jpegFile
	bmpFile
	gifFile
	webpFile
	pnmFile
)

// Formats names the formats that can be read, for messages.
const Formats = "TIFF, PNG, JPEG, BMP, GIF, WebP or PNM"

// ErrNotImage is the error of a file that is not in any known image format.
var ErrNotImage = errors.New("not a " + Formats + " image")

// otherFormats are recognised only to be named in the error.
var otherFormats = []struct {
	at              int
	signature, name string
}{
	{4, "ftyphei", "HEIC"}, {4, "ftypavif", "AVIF"}, {4, "jP  ", "JPEG 2000"},
}

func hasAt(data []byte, at int, signature string) bool {
	return bytes.HasPrefix(data[min(at, len(data)):], []byte(signature))
}

// sniff tells a file's format from its first bytes.
func sniff(f raster.File) (fileKind, error) {
	head := make([]byte, 24)
	n, err := f.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	switch head = head[:n]; {
	case n == 0:
		return 0, fmt.Errorf("%w: the file is empty", ErrNotImage)
	case hasAt(head, 0, jpeg.Signature):
		return jpegFile, nil
	case hasAt(head, 0, pngSignature):
		return pngFile, nil
	case tiff.HasSignature(head):
		return tiffFile, nil
	case isBMP(head):
		return bmpFile, nil
	case hasAt(head, 0, "GIF8"):
		return gifFile, nil
	case hasAt(head, 0, "RIFF") && hasAt(head, 8, "WEBP"):
		return webpFile, nil
	case isPNM(head):
		return pnmFile, nil
	}
	for _, other := range otherFormats {
		if hasAt(head, other.at, other.signature) {
			return 0, fmt.Errorf("a %s image cannot be read; convert it to TIFF, PNG or JPEG", other.name)
		}
	}
	return 0, fmt.Errorf("%w: the file starts with %+q", ErrNotImage, head)
}
