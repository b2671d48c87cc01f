package library

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/native"
)

// Load fills api, as native.Load does, from the file at path. If path is empty it takes the first file of one of the
// names that loads, from the loader's path, a toolkit, conda or pip. It returns the name that it gave the loader.
func Load(api any, path string, names ...string) (file string, err error) {
	if path != "" {
		return path, native.Load(path, api)
	}
	return loadFirst(api, candidates(names))
}

// Preload loads a library that another will ask the loader for by name. The loader then has it already, wherever
// it was found. The folders near are searched before the usual ones.
func Preload(name string, near ...string) error {
	var files []string
	for _, folder := range near {
		files = append(files, filepath.Join(folder, name))
	}
	_, err := loadFirst(new(struct{}), slices.Insert(candidates([]string{name}), 1, files...))
	return err
}

func loadFirst(api any, files []string) (string, error) {
	var absent, unusable error
	for _, file := range files {
		switch err := native.Load(file, api); {
		case err == nil:
			return file, nil
		case errors.Is(err, native.ErrAbsent):
			absent = cmp.Or(absent, err)
		default:
			unusable = cmp.Or(unusable, err)
		}
	}
	return "", cmp.Or(unusable, absent)
}

// candidates lists all the files of one name before any of the next.
func candidates(names []string) []string {
	var files []string
	for _, name := range names {
		files = append(files, name)
		for _, folder := range folders() {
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
