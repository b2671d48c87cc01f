package cudnn

import (
	"fmt"
	"path/filepath"

	"github.com/pipe/pipe/devices/internal/cuda/cublas"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/devices/internal/cuda/native"
)

// parts are the files that libcudnn loads as it needs them. The others link against the first.
var parts = []string{
	"libcudnn_graph.so.9", "libcudnn_heuristic.so.9", "libcudnn_engines_precompiled.so.9", "libcudnn_engines_runtime_compiled.so.9",
}

// Load loads cuDNN from a file, or if path is empty searches for it. It also gives the major version of CUDA that
// cuDNN was built for.
//
// cuDNN aborts the process when it cannot find libcudnn_graph, or the cuBLASLt of that version of CUDA, so Load
// fails unless it has loaded all that cuDNN will ask for.
func Load(path string) (_ library.Library, cuda int, err error) {
	l := &cudnn{attentions: map[string]func() (library.Plan, error){}}
	if path, err = library.Load(&l.c, path, "libcudnn.so.9"); err != nil {
		return nil, 0, err
	}
	if path, err = native.Locate(path, "cudnnGetVersion"); err != nil {
		return nil, 0, err
	}
	folder := filepath.Dir(path)
	// The errors below do not wrap native.ErrAbsent, since cuDNN itself is installed.
	for _, part := range parts {
		// The part in this cuDNN's own folder comes first, since one on the loader's path may be of another version.
		if native.Load(filepath.Join(folder, part), new(struct{})) == nil {
			continue
		}
		if err := library.Preload(part); err != nil {
			return nil, 0, fmt.Errorf("%s lacks a part: %s; install cuDNN again", path, err.Error())
		}
	}
	cuda = l.c.GetCUDAVersion() / 1000
	pip := filepath.Join(folder, "..", "..") // pip installs each of NVIDIA's packages in nvidia/NAME/lib
	near := []string{folder, filepath.Join(pip, "cublas", "lib"), filepath.Join(pip, fmt.Sprint("cu", cuda), "lib")}
	if err := library.Preload(cublas.File(cuda), near...); err != nil {
		return nil, 0, fmt.Errorf("%s needs the cuBLAS of CUDA %d: %s; install that", path, cuda, err.Error())
	}
	// Only attention needs NVRTC. Without it cuDNN has no plan, and the op is decomposed.
	_ = library.Preload(fmt.Sprint("libnvrtc.so.", cuda), append(near, filepath.Join(pip, "cuda_nvrtc", "lib"))...)
	return l, cuda, nil
}
