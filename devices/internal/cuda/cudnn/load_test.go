package cudnn

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/devices/internal/cuda/native"
	"github.com/pipe/pipe/devices/internal/cuda/pieces"
	"github.com/pipe/pipe/devices/internal/cuda/probe"
	"github.com/pipe/pipe/internal/tensor"
)

// installLikePip links the real libraries into pip's folders, except for one file, and gives cuDNN's path.
func installLikePip(t *testing.T, from, without string) string {
	root := t.TempDir()
	files := map[string][]string{"cudnn": append([]string{"libcudnn.so.9"}, parts...), "cublas": {"libcublasLt.so.12"}}
	for project, names := range files {
		folder := filepath.Join(root, project, "lib")
		err := os.MkdirAll(folder, 0o700)
		for _, name := range names {
			if name != without {
				err = errors.Join(err, os.Symlink(filepath.Join(from, name), filepath.Join(folder, name)))
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(root, "cudnn", "lib", "libcudnn.so.9")
}

// Left to itself, the real cuDNN aborts the process in the first two cases.
func TestAMissingFileIsAnError(t *testing.T) {
	for _, missing := range []string{"libcudnn_graph.so.9", "libcublasLt.so.12", "libcudnn_heuristic.so.9"} {
		t.Run(missing, func(t *testing.T) {
			from := pieces.Libraries.Need(t, "lib")
			if !probe.InChild(t) {
				return
			}
			if library.Preload(missing) == nil {
				return // This machine has a copy of its own, so the file cannot be made to go missing.
			}
			_, _, err := Load(installLikePip(t, from, missing))
			if err == nil || !strings.Contains(err.Error(), missing) || errors.Is(err, native.ErrAbsent) {
				t.Errorf("the error is %v", err)
			}
		})
	}
}

// Planning an input's gradient makes cuDNN ask for cuBLASLt, which is not in a folder that it searches.
func TestCuDNNGetsItsOwnCuBLASLt(t *testing.T) {
	from := pieces.Libraries.Need(t, "lib")
	if !probe.InChild(t) {
		return
	}
	l := forH100(t, installLikePip(t, from, ""))
	for _, call := range stem(128, 3).passes(tensor.Float32) {
		if _, err := l.Plan(call); err != nil {
			t.Error(err)
		}
	}
}
