package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/pieces"
)

func TestGeneratedFilesMatchTheirSource(t *testing.T) {
	files, err := generate("..", pieces.NVRTC.Need(t))
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range files {
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%s is out of date; run go generate", path)
		}
	}
	embedded, _ := filepath.Glob("../compiled/*")
	for _, path := range embedded {
		if files[path] == "" {
			t.Errorf("%s has no source; delete it", path)
		}
	}
}
