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
	// The format allows no gaps, so the widest types go first to keep every tensor aligned.
	tensors = slices.Clone(tensors)
	slices.SortStableFunc(tensors, func(a, b Named) int { return b.DType.Size() - a.DType.Size() })
	header, err := encodeHeader(tensors, metadata)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	for _, t := range tensors {
		if _, err := w.Write(t.Data); err != nil {
			return err
		}
	}
	return nil
}

func encodeHeader(tensors []Named, metadata map[string]string) ([]byte, error) {
	items := map[string]any{}
	if len(metadata) > 0 {
		items[metadataKey] = metadata
	}
	var offset int64
	for _, t := range tensors {
		if items[t.Name] != nil || t.Name == metadataKey {
			return nil, fmt.Errorf("the tensor name %q is already taken", t.Name)
		}
		if len(t.Data) != t.Bytes() {
			return nil, fmt.Errorf("tensor %q is %v but holds %d bytes", t.Name, t.Type, len(t.Data))
		}
		end := offset + int64(len(t.Data))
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
