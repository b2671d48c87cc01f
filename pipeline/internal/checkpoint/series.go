package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/folder"
)

// Series is files in a run's checkpoints folder that are numbered by their steps.
type Series struct {
	dir, prefix string
}

// Full is the series of checkpoints that a run can resume from.
func Full(f folder.Folder) Series { return Series{f.Path(folder.Checkpoints), "step"} }

// WeightsOnly is the series of files that hold weights alone.
func WeightsOnly(f folder.Folder) Series { return Series{f.Path(folder.Checkpoints), "weights"} }

// Path is the file for a step.
func (s Series) Path(step int) string {
	return filepath.Join(s.dir, fmt.Sprintf("%s-%08d.safetensors", s.prefix, step))
}

// steps lists the steps that have a file, the newest first.
func (s Series) steps() (steps []int, err error) {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		var step int
		if _, err := fmt.Sscanf(entry.Name(), s.prefix+"-%d", &step); err == nil && entry.Name() == filepath.Base(s.Path(step)) {
			steps = append(steps, step)
		}
	}
	slices.SortFunc(steps, func(a, b int) int { return cmp.Compare(b, a) })
	return steps, err
}

// Prune keeps the newest keep files up to a step, and deletes the older ones. Later files do not count: they are the
// damaged ones that a resumed run passed over.
func (s Series) Prune(step, keep int) error {
	steps, err := s.steps()
	steps = slices.DeleteFunc(steps, func(other int) bool { return other > step })
	for _, old := range steps[min(keep, len(steps)):] {
		err = errors.Join(err, os.Remove(s.Path(old)))
	}
	return err
}

// Newest loads the newest checkpoint that is whole, and names each that is not. It gives nil if there is none.
func (s Series) Newest(log hclog.Logger) (*Checkpoint, error) {
	steps, err := s.steps()
	if err != nil {
		return nil, err
	}
	for _, step := range steps {
		c, err := Load(s.Path(step))
		switch {
		case err == nil:
			log.Info("resuming", "checkpoint", s.Path(step))
			c.Folder = folder.Folder(filepath.Dir(s.dir))
			return &c, nil
		case errors.Is(err, ErrNewer), errors.Is(err, fs.ErrPermission):
			return nil, err
		}
		log.Warn("passing over a damaged checkpoint", "file", s.Path(step), "cause", err, warning.Key, warning.DamagedCheckpoint)
	}
	return nil, nil
}
