// Package checkpoint saves and loads all that a run needs to resume: the state_dict of the model and of the optimizer,
// in PyTorch's terms, and the position in the data. A checkpoint is a safetensors file whose metadata holds a format
// version, the run's progress as JSON, and a checksum of that and of every tensor.
package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/pipeline/internal/folder"
)

const (
	versionKey, progressKey, checksumKey = "pipe.checkpoint", "pipe.progress", "pipe.crc32c"

	version = "1"
	// In version 2 the progress leaves the first epochs to the run's metrics.jsonl. Only a checkpoint that does so has it.
	versionWithMetrics = "2"
)

// Checkpoint is the contents of one.
type Checkpoint struct {
	Progress json.RawMessage
	Tensors  []safetensors.Named
	// NeedsMetrics says that the Progress leaves the first epochs to the metrics.jsonl of the Folder, which Series.Newest sets.
	NeedsMetrics bool
	Folder       folder.Folder
}

// ErrNewer is the cause when a checkpoint is of a format that a later release wrote.
var ErrNewer = errors.New("a newer release of pipe wrote it; resume with that one")

// Save writes a checkpoint, or leaves the path as it was.
func Save(path string, c Checkpoint) error {
	metadata := map[string]string{versionKey: version, progressKey: string(c.Progress), checksumKey: c.checksum()}
	if c.NeedsMetrics {
		metadata[versionKey] = versionWithMetrics
	}
	return folder.Write(path, func(w io.Writer) error { return safetensors.Write(w, c.Tensors, metadata) })
}

// Load reads a checkpoint, and refuses one that is damaged.
func Load(path string) (c Checkpoint, err error) {
	file, err := safetensors.Open(path)
	if err != nil {
		return c, err
	}
	defer file.Close()
	metadata := file.Metadata()
	switch written := metadata[versionKey]; {
	case written == version, written == versionWithMetrics:
		c.NeedsMetrics = written == versionWithMetrics
	case written != "" && strings.Trim(written, "0123456789") == "" && written != "0":
		return c, fmt.Errorf("%s has format %s: %w", path, written, ErrNewer)
	default:
		return c, fmt.Errorf("%s is not a checkpoint", path)
	}
	c.Progress = []byte(metadata[progressKey])
	for _, name := range file.Names() {
		t, err := file.Read(name)
		if err != nil {
			return c, err
		}
		c.Tensors = append(c.Tensors, safetensors.Named{Name: name, Tensor: t})
	}
	if c.checksum() != metadata[checksumKey] {
		return c, fmt.Errorf("%s does not match its checksum", path)
	}
	return c, nil
}

func (c Checkpoint) checksum() string {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	sum.Write(c.Progress)
	byName := func(a, b safetensors.Named) int { return strings.Compare(a.Name, b.Name) }
	for _, t := range slices.SortedFunc(slices.Values(c.Tensors), byName) {
		fmt.Fprintf(sum, "\x00%s\x00%s%d\x00", t.Name, t.DType, []int(t.Shape))
		sum.Write(t.Data)
	}
	return fmt.Sprintf("%08x", sum.Sum32())
}

// SaveWeights writes a model's tensors alone, as any safetensors reader takes them.
func SaveWeights(path string, weights []safetensors.Named) error {
	return folder.Write(path, func(w io.Writer) error {
		return safetensors.Write(w, weights, map[string]string{"pipe.weights": version})
	})
}
