package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pipe/pipe/cmd/bench/internal/synthetic"
)

const (
	stackPages    = 30
	debianFashion = "/usr/share/datasets/fashion-mnist"
)

// A dataset is a folder of files that workloads read.
type dataset struct {
	name     string
	variable string   // the environment variable from which specs and scripts read its folder
	files    []string // what a real copy must have
	cache    string   // the generated copy's folder name; change it whenever the generator changes
	generate func(dir string, count int) error
	count    int
}

var (
	isbi = &dataset{
		name: "ISBI 2012", variable: "PIPE_BENCH_ISBI", files: []string{synthetic.TrainStack, synthetic.MaskStack, synthetic.TestStack},
		cache: "cells-1", generate: synthetic.Cells, count: stackPages,
	}
	fashion = &dataset{
		name: "Fashion-MNIST", variable: "PIPE_BENCH_FASHION", files: []string{synthetic.ImagesIDX, synthetic.LabelsIDX},
		cache: "thumbnails-1", generate: synthetic.Thumbnails, count: 60000,
	}
	photos = &dataset{name: "Photos", variable: "PIPE_BENCH_JPEGS", cache: "photos-1", generate: synthetic.Photos, count: 512}

	datasets = []*dataset{isbi, fashion, photos}
)

// A folder is where a dataset was found.
type folder struct {
	path      string
	generated bool
}

func (f folder) origin() string {
	if f.generated {
		return "generated images"
	}
	return "the real data"
}

// findData finds or generates each dataset that the chosen sections read.
func (b *bench) findData(context.Context) error {
	named := map[*dataset]string{isbi: b.options.isbi, fashion: b.options.fashion}
	if b.options.fashion == "" && exists(debianFashion) {
		named[fashion] = debianFashion
	}
	b.data = map[*dataset]folder{}
	for _, d := range datasets {
		if !b.reads(d) {
			continue
		}
		var err error
		f := folder{generated: named[d] == ""}
		if f.generated {
			f.path, err = b.generated(d)
		} else {
			f.path, err = d.check(named[d])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", d.name, err)
		}
		b.data[d] = f
	}
	return nil
}

func (b *bench) reads(d *dataset) bool {
	for _, w := range b.options.workloads {
		if w.data == d && (b.hasSection("race") || b.hasSection("scaling") || b.hasSection("cores")) {
			return true
		}
	}
	return d == unet.data && b.hasSection("mesh") || d == photos && b.hasSection("remote")
}

// check makes sure that dir holds a real copy, and returns its absolute path.
func (d *dataset) check(dir string) (string, error) {
	for _, name := range d.files {
		if !exists(filepath.Join(dir, name)) {
			return "", fmt.Errorf("%s has no %s; name another folder, or none to use generated images", dir, name)
		}
	}
	return filepath.Abs(dir)
}

// generated gives the folder of the generated copy, which is made once, in the user's cache.
func (b *bench) generated(d *dataset) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "pipe-bench", d.cache)
	if exists(dir) {
		return dir, nil
	}
	fmt.Fprintln(b.log, "generating", dir)
	partial := dir + ".partial"
	if err := os.MkdirAll(partial, 0o777); err != nil {
		return "", err
	}
	if err := d.generate(partial, d.count); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}

func (b *bench) dataVariables() (env []string) {
	for d, f := range b.data {
		env = append(env, d.variable+"="+f.path)
	}
	return env
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
