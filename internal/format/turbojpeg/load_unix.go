//go:build (linux || darwin) && (amd64 || arm64)

package turbojpeg

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
)

var files = map[string][]string{
	"linux":  {"libturbojpeg.so.0"},
	"darwin": {"/opt/homebrew/lib/libturbojpeg.0.dylib", "/usr/local/lib/libturbojpeg.0.dylib", "/opt/libjpeg-turbo/lib/libturbojpeg.0.dylib"},
}

func load() (*Library, error) {
	for _, file := range files[runtime.GOOS] {
		if handle, err := purego.Dlopen(file, purego.RTLD_NOW|purego.RTLD_LOCAL); err == nil {
			return bind(file, handle)
		}
	}
	return nil, errors.New("libturbojpeg is not installed (Debian's package is libturbojpeg0, Homebrew's jpeg-turbo)")
}

func bind(file string, handle uintptr) (*Library, error) {
	// Versions before 2.0, which added this function, cannot stop at a warning.
	if _, err := purego.Dlsym(handle, "tjGetErrorCode"); err != nil {
		return nil, fmt.Errorf("%s is older than version 2.0", file)
	}
	l := &Library{File: file}
	for name, function := range map[string]any{"tjInitDecompress": &l.create, "tjDestroy": &l.destroy, "tjDecompress2": &l.decompress} {
		address, err := purego.Dlsym(handle, name)
		if err != nil {
			return nil, fmt.Errorf("%s has no function %s", file, name)
		}
		purego.RegisterFunc(function, address)
	}
	return l, nil
}
