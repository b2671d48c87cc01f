package cuda

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/cublas"
	"github.com/pipe/pipe/devices/internal/cuda/cudnn"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/devices/internal/cuda/native"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/warning"
)

// loadLibraries adds cuBLASLt and cuDNN. Only one that was asked for by its path has to be there.
func (s *system) loadLibraries(o Options) error {
	var blas library.Library
	var blasErr error
	if o.CuBLASPath != "" { // first, so that cuDNN uses this file too
		blas, blasErr = cublas.Load(o.CuBLASPath)
	}
	dnn, builtFor, dnnErr := cudnn.Load(o.CuDNNPath)
	if o.CuBLASPath == "" {
		blas, blasErr = cublas.Load("", cublasVersions(s.version/1000, builtFor)...)
	}
	return errors.Join(s.add("cuBLASLt", o.CuBLASPath, blas, blasErr), s.add("cuDNN", o.CuDNNPath, dnn, dnnErr))
}

// cublasVersions lists the major versions of cuBLASLt that a driver can run, the best first. That is cuDNN's own,
// which is loaded already, and then the newest.
func cublasVersions(driver, ofCuDNN int) []int {
	versions := []int{13, 12}
	if ofCuDNN > 0 {
		versions = slices.Insert(versions, 0, ofCuDNN)
	}
	return slices.DeleteFunc(versions, func(v int) bool { return v > driver })
}

// add takes the outcome of loading a library from a path, or of searching for it.
func (s *system) add(name, path string, l library.Library, err error) error {
	switch {
	case err == nil:
		s.libraries = append(s.libraries, l)
	case path != "":
		return fmt.Errorf("%w; correct the path of %s, or leave it unset", err, name)
	case errors.Is(err, native.ErrAbsent):
		s.log.Debug("a library is not installed, so own kernels take its place", "library", name, "reason", err)
	default:
		return s.doWithout(name, "is unusable", err)
	}
	return nil
}

// startLibraries drops those that do not start. It needs the card's context.
func (d *gpu) startLibraries() (err error) {
	d.libraries = slices.DeleteFunc(d.libraries, func(l library.Library) bool {
		failure := l.Start(d.policy)
		if failure != nil {
			err = errors.Join(err, d.doWithout(l.Name(), "does not start", failure))
		}
		return failure != nil
	})
	return err
}

func (s *system) doWithout(name, problem string, reason error) error {
	if s.strict {
		return fmt.Errorf("%s %s: %w", name, problem, reason)
	}
	s.log.Warn("a library "+problem+", so own kernels take its place", "library", name, "reason", reason, warning.Key, warning.LibraryUnusable)
	return nil
}

// HasBFloat16 reports whether the libraries can multiply bfloat16 on a device from Open.
func HasBFloat16(d device.Device) bool {
	g := d.(*gpu)
	return g.cards[g.index].Capability >= 80
}
