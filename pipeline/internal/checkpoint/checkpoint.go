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
	"github.com/pipe/pipe/internal/tensor"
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
	Tensors  []safetensors.Lazy // which are read one at a time, so no process needs room for them all
	// NeedsMetrics says that the Progress leaves the first epochs to the metrics.jsonl of the Folder, which Series.Newest sets.
	NeedsMetrics bool
	Folder       folder.Folder

	file io.Closer // of one that was loaded
}

// Close ends the reading of a loaded checkpoint's tensors.
func (c Checkpoint) Close() error {
	if c.file == nil {
		return nil
	}
	return c.file.Close()
}

// ErrNewer is the cause when a checkpoint is of a format that a later release wrote.
var ErrNewer = errors.New("a newer release of pipe wrote it; resume with that one")

// Write writes a checkpoint. It reads each tensor twice, since the checksum comes first.
func (c Checkpoint) Write(w io.Writer) error {
	sum, err := c.checksum()
	if err != nil {
		return err
	}
	metadata := map[string]string{versionKey: version, progressKey: string(c.Progress), checksumKey: sum}
	if c.NeedsMetrics {
		metadata[versionKey] = versionWithMetrics
	}
	return safetensors.WriteLazy(w, c.Tensors, metadata)
}

// Load reads a checkpoint, and refuses one that is damaged. The caller closes it.
func Load(path string) (c Checkpoint, err error) {
	file, err := safetensors.Open(path)
	if err != nil {
		return c, err
	}
	defer func() {
		if c.file = file; err != nil {
			_ = file.Close() // It was only read.
		}
	}()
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
		t, _ := file.Type(name)
		c.Tensors = append(c.Tensors, safetensors.Lazy{Name: name, Type: t, Read: func() (tensor.Tensor, error) { return file.Read(name) }})
	}
	sum, err := c.checksum()
	if err == nil && sum != metadata[checksumKey] {
		err = fmt.Errorf("%s does not match its checksum", path)
	}
	return c, err
}

func (c Checkpoint) checksum() (string, error) {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	sum.Write(c.Progress)
	byName := func(a, b safetensors.Lazy) int { return strings.Compare(a.Name, b.Name) }
	for _, lazy := range slices.SortedFunc(slices.Values(c.Tensors), byName) {
		t, err := lazy.Read()
		if err != nil {
			return "", err
		}
		fmt.Fprintf(sum, "\x00%s\x00%s%d\x00", lazy.Name, t.DType, []int(t.Shape))
		sum.Write(t.Data)
	}
	return fmt.Sprintf("%08x", sum.Sum32()), nil
}

// WriteWeights writes a model's tensors alone, as any safetensors reader takes them.
func WriteWeights(w io.Writer, weights []safetensors.Lazy) error {
	return safetensors.WriteLazy(w, weights, map[string]string{"pipe.weights": version})
}
