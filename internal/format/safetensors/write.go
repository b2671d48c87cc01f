package safetensors

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Named is a tensor and the name that it is stored under.
type Named struct {
	Name string
	tensor.Tensor
}

// Write writes a whole file. The same arguments always give the same bytes.
func Write(w io.Writer, tensors []Named, metadata map[string]string) error {
	return WriteLazy(w, Held(tensors...), metadata)
}

// Lazy is a tensor whose values are got only when they are needed, so that a file can be larger than memory.
type Lazy struct {
	Name string
	tensor.Type
	// Read gives values that hold until the next Read of any tensor.
	Read func() (tensor.Tensor, error)
}

// Held gives tensors that are in memory as Lazy ones.
func Held(tensors ...Named) (lazy []Lazy) {
	for _, t := range tensors {
		lazy = append(lazy, Lazy{t.Name, t.Type, func() (tensor.Tensor, error) { return t.Tensor, nil }})
	}
	return lazy
}

// WriteLazy is Write, and reads each tensor once.
func WriteLazy(w io.Writer, tensors []Lazy, metadata map[string]string) error {
	// The format allows no gaps, so the widest types go first to keep every tensor aligned.
	tensors = slices.Clone(tensors)
	slices.SortStableFunc(tensors, func(a, b Lazy) int { return b.DType.Size() - a.DType.Size() })
	header, err := encodeHeader(tensors, metadata)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	for _, lazy := range tensors {
		t, err := lazy.Read()
		if err != nil {
			return err
		}
		if len(t.Data) != lazy.Bytes() {
			return fmt.Errorf("tensor %q is %v but holds %d bytes", lazy.Name, lazy.Type, len(t.Data))
		}
		if _, err := w.Write(t.Data); err != nil {
			return err
		}
	}
	return nil
}

func encodeHeader(tensors []Lazy, metadata map[string]string) ([]byte, error) {
	items := map[string]any{}
	if len(metadata) > 0 {
		items[metadataKey] = metadata
	}
	var offset int64
	for _, t := range tensors {
		if items[t.Name] != nil || t.Name == metadataKey {
			return nil, fmt.Errorf("the tensor name %q is already taken", t.Name)
		}
		end := offset + int64(t.Bytes())
		shape := append([]int{}, t.Shape...) // A scalar's is [], not null.
		items[t.Name] = entry{DType: codes[t.DType], Shape: shape, Offsets: [2]int64{offset, end}}
		offset = end
	}
	text, err := json.Marshal(items)
	if err != nil {
		return nil, err
	}
	text = append(text, bytes.Repeat([]byte{' '}, -len(text)&7)...)
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), nil
}
