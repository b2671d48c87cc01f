package session

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/usage"
)

// SaveKernels plans a run on a GPU, and writes each kernel that was generated for it into dir, as a .ptx file. It gives
// the files' paths.
func SaveKernels(p *spec.Plan, dir string) (paths []string, err error) {
	if err := usage.CheckLocal(dir); err != nil {
		return nil, err
	}
	if p.Model == nil {
		return nil, usage.Errorf("--kernels writes the kernels of a model, but the spec has none")
	}
	pl, err := newPlanner(p, Config{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, pl.devices.Close()) }()
	if pl.devices[0].Info().Kind != devices.CUDA {
		return nil, usage.Errorf("--kernels writes a GPU's generated kernels, but this plan is for the CPU, whose kernels are built in; use --device cuda, or --ops to list the CPU's")
	}
	l, err := pl.load(p.Data, spec.Datasets)
	if err != nil {
		return nil, err
	}
	var sources []map[string]string
	for _, routine := range l.mesh.Routines() {
		for _, p := range inOrder(routine) {
			sources = append(sources, l.mesh.Executable(p).Sources())
		}
	}
	files := kernelFiles(sources)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		paths = append(paths, filepath.Join(dir, name))
		if err := folder.WriteBytes(filepath.Join(dir, name), []byte(files[name])); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// kernelFiles names a file for each distinct kernel of some programs. Different kernels of one name get numbers.
func kernelFiles(programs []map[string]string) map[string]string {
	files := map[string]string{}
	for _, sources := range programs {
		for _, name := range slices.Sorted(maps.Keys(sources)) {
			file := name + ".ptx"
			for n := 2; files[file] != "" && files[file] != sources[name]; n++ {
				file = fmt.Sprintf("%s-%d.ptx", name, n)
			}
			files[file] = sources[name]
		}
	}
	return files
}
