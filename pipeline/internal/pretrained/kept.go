package pretrained

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/pipe/pipe/pipeline/internal/folder"
)

// Manifests holds the Manifest of each pretrained layer of a model, by the layer's name. A run keeps them in its folder.
// Its weights are there too, so it does not need the published model again.
type Manifests map[string]*Manifest

const keptVersion = 1

type keptFile struct {
	Version int       `json:"version"`
	Layers  Manifests `json:"layers"`
}

// Keep writes the manifests into a run's folder, if there are any.
func (m Manifests) Keep(run folder.Folder) error {
	if len(m) == 0 {
		return nil
	}
	text, err := json.Marshal(keptFile{keptVersion, m})
	if err != nil {
		return err
	}
	return folder.WriteBytes(run.Path(folder.Pretrained), append(text, '\n'))
}

// Kept reads the manifests that a run's folder keeps. There may be none, and no folder.
func Kept(run folder.Folder) (Manifests, error) {
	if run == "" || !run.Has(folder.Pretrained) {
		return nil, nil
	}
	path := run.Path(folder.Pretrained)
	text, err := os.ReadFile(path)
	var file keptFile
	if err == nil {
		err = json.Unmarshal(text, &file)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w; if it is damaged, remove it, and pipe reads the published model's configuration again", path, err)
	case file.Version > keptVersion:
		return nil, fmt.Errorf("a newer release of pipe wrote %s; use that one", path)
	}
	return file.Layers, nil
}
