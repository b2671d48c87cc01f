// Package turbojpeg decodes JPEG with libturbojpeg, which it loads at run time where that is installed.
package turbojpeg

import (
	"sync"

	"github.com/pipe/pipe/internal/tensor"
)

// From turbojpeg.h.
const (
	accurateDCT   = 4096
	stopOnWarning = 8192
	limitScans    = 32768
)

// pixelFormats gives the library's numbers for grey, RGB and CMYK, by their channels.
var pixelFormats = [...]int32{1: 6, 3: 0, 4: 11}

// Library is a loaded libturbojpeg. Any number of goroutines may use it.
type Library struct {
	// File is the name that it was loaded by.
	File string

	create     func() uintptr
	destroy    func(handle uintptr) int32
	decompress func(handle uintptr, data *byte, size uint, pixels *byte, width, pitch, height, format, flags int32) int32
}

// Load gives the library, or says why there is none. Only the first call looks for it.
func Load() (*Library, error) { return loadOnce() }

var loadOnce = sync.OnceValues(load)

// Decode writes the image in data to dst, which is uint8 [height, width, 1, 3 or 4]. It reports whether the library
// gave neither an error nor a warning. Its warnings do not distinguish a stray byte from a lost half of the image.
// The library never writes beyond dst's size, whatever the data says.
func (l *Library) Decode(dst tensor.Tensor, data []byte) bool {
	// A new handle costs only a microsecond. A reused one would apply the last image's tables to a file that has none.
	handle := l.create()
	if handle == 0 {
		return false
	}
	defer l.destroy(handle)
	height, width, channels := int32(dst.Shape[0]), int32(dst.Shape[1]), int32(dst.Shape[2])
	return l.decompress(handle, &data[0], uint(len(data)), &dst.Data[0], width, width*channels, height, pixelFormats[channels],
		accurateDCT|stopOnWarning|limitScans) == 0
}
