package library

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/pipe/pipe/devices/internal/cuda/native"
)

// Load fills api, as native.Load does, from the file at path. If path is empty it takes the first file of one of the
// names that loads, from the loader's path, a toolkit, conda or pip.
func Load(api any, path string, names ...string) error {
	if path != "" {
		return native.Load(path, api)
	}
	var absent, unusable error
	for _, file := range candidates(names) {
		switch err := native.Load(file, api); {
		case err == nil:
			return nil
		case errors.Is(err, native.ErrAbsent):
			absent = cmp.Or(absent, err)
		default:
			unusable = cmp.Or(unusable, err)
		}
	}
	return cmp.Or(unusable, absent)
}

func candidates(names []string) []string {
	files := append([]string(nil), names...)
	for _, folder := range folders() {
		for _, name := range names {
			matches, _ := filepath.Glob(filepath.Join(folder, name)) // a folder whose name is no pattern matches nothing
			files = append(files, matches...)
		}
	}
	return files
}

// folders lists patterns of the places where the libraries get installed.
func folders() (patterns []string) {
	add := func(below string, roots ...string) {
		for _, root := range roots {
			if filepath.IsAbs(root) {
				patterns = append(patterns, filepath.Join(root, below))
			}
		}
	}
	conda := os.Getenv("CONDA_PREFIX")
	python, _ := exec.LookPath("python3")
	home, _ := os.UserHomeDir()
	add("lib64", os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), "/usr/local/cuda")
	add("lib", conda)
	add("lib/python3*/*-packages/nvidia/*/lib",
		os.Getenv("VIRTUAL_ENV"), conda, filepath.Dir(filepath.Dir(python)), filepath.Join(home, ".local"), "/usr/local")
	return patterns
}
