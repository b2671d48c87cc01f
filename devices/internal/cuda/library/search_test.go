package library

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestSearchesLoaderToolkitCondaAndPip(t *testing.T) {
	const name = "libsought.so.1"
	root, want := t.TempDir(), []string{name}
	for _, place := range [][2]string{
		{"CUDA_HOME", "lib64"},
		{"CONDA_PREFIX", "lib"},
		{"VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib"},
	} {
		t.Setenv(place[0], filepath.Join(root, place[0]))
		folder := filepath.Join(root, place[0], place[1])
		want = append(want, filepath.Join(folder, name))
		if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, name), nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if got := candidates([]string{name}); !slices.Equal(got, want) {
		t.Errorf("the files are %q, want %q", got, want)
	}
}
