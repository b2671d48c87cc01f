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

// Decode writes the image in data, whose shape is [height, width, 1, 3 or 4], to rows that start pitch bytes apart in
// dst. It reports whether the library gave neither an error nor a warning. Its warnings do not distinguish a stray byte
// from a lost half of the image. The library never writes beyond that shape, whatever the data says.
func (l *Library) Decode(dst []byte, shape tensor.Shape, pitch int, data []byte) bool {
	_ = dst[(shape[0]-1)*pitch+shape[1]*shape[2]-1] // The library checks no bounds.

	// A new handle costs only a microsecond. A reused one would apply the last image's tables to a file that has none.
	handle := l.create()
	if handle == 0 {
		return false
	}
	defer l.destroy(handle)
	height, width, channels := int32(shape[0]), int32(shape[1]), int32(shape[2])
	return l.decompress(handle, &data[0], uint(len(data)), &dst[0], width, int32(pitch), height, pixelFormats[channels],
		accurateDCT|stopOnWarning|limitScans) == 0
}
