//go:build !((linux || darwin) && (amd64 || arm64))

package turbojpeg

import "errors"

func load() (*Library, error) {
	return nil, errors.New("libturbojpeg is loaded only on 64-bit Linux and macOS")
}
