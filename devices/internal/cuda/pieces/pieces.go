// Package pieces finds the parts of CUDA that .ci/install-cuda installs, for generating and testing the back end.
package pieces

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// Piece is one of the folders that .ci/install-cuda fills.
type Piece string

// The pieces.
const (
	NVRTC        Piece = "nvrtc"
	Headers      Piece = "headers"     // of the driver, with its stub library and ptxas
	Libraries    Piece = "libraries"   // cuBLASLt and cuDNN, with their headers
	Libraries13  Piece = "libraries13" // the cuBLASLt and cuDNN that PyTorch 2.11 ships, with no headers
	Disassembler Piece = "nvdisasm"
	NCCL         Piece = "nccl"
)

// Target is the folder of a piece that holds include and lib.
const Target = "targets/x86_64-linux"

// Find gives the piece's folder.
func (p Piece) Find() (string, error) {
	root := os.Getenv("PIPE_CUDA_PIECES")
	if root == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		root = filepath.Join(cache, "pipe", "cuda")
	}
	folder := filepath.Join(root, string(p))
	if _, err := os.Stat(filepath.Join(folder, "installed")); err != nil {
		return "", fmt.Errorf("the CUDA piece %q is not in %s; run .ci/install-cuda", p, root)
	}
	return folder, nil
}

// Need gives a path within the piece. Without the piece it skips the test, or fails it if PIPE_REQUIRE_CUDA is set.
func (p Piece) Need(t testing.TB, path ...string) string {
	t.Helper()
	folder, err := p.Find()
	if err != nil && os.Getenv("PIPE_REQUIRE_CUDA") != "" {
		t.Fatal(err)
	}
	if err != nil {
		t.Skip(err)
	}
	return filepath.Join(folder, filepath.Join(path...))
}
