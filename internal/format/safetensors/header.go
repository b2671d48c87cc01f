// Package safetensors reads and writes safetensors files: the length of a JSON header, that header, and then
// the tensors' bytes.
package safetensors

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

const (
	lengthBytes = 8
	maxHeader   = 100_000_000 // the format's own limit
	metadataKey = "__metadata__"
)

var codes = map[tensor.DType]string{
	tensor.Bool: "BOOL", tensor.Uint8: "U8", tensor.Uint16: "U16", tensor.Uint32: "U32",
	tensor.Int8: "I8", tensor.Int16: "I16", tensor.Int32: "I32", tensor.Int64: "I64",
	tensor.Float16: "F16", tensor.BFloat16: "BF16", tensor.Float32: "F32", tensor.Float64: "F64",
}

// entry is a tensor as the JSON describes it. Offsets count from the header's end.
type entry struct {
	DType   string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// tensorType returns the DType Invalid for an unsupported type. That is an error only if the tensor is read.
func (e entry) tensorType() tensor.Type {
	for dtype, code := range codes {
		if code == e.DType {
			return tensor.Type{DType: dtype, Shape: e.Shape}
		}
	}
	return tensor.Type{Shape: e.Shape}
}

// check compares an entry with the number of bytes that follow the header.
func (e entry) check(available int64) error {
	t, from, to := e.tensorType(), e.Offsets[0], e.Offsets[1]
	if err := t.Check(); err != nil {
		return err
	}
	switch {
	case from < 0 || to < from:
		return fmt.Errorf("its offsets %v are not a range", e.Offsets)
	case to > available:
		return fmt.Errorf("the file is cut off, %d bytes before the tensor's end; copy or download it again", to-available)
	case t.DType != tensor.Invalid && int64(t.Bytes()) != to-from:
		return fmt.Errorf("%v takes %d bytes, but its offsets span %d", t, t.Bytes(), to-from)
	}
	return nil
}

// Header is the table of contents of a file.
type Header struct {
	entries  map[string]entry
	metadata map[string]string
	size     int64 // bytes before the first tensor
}

// Sniff reports whether a file that starts with these bytes looks like a safetensors file.
func Sniff(start []byte) bool {
	return len(start) > lengthBytes && start[lengthBytes] == '{' && binary.LittleEndian.Uint64(start) <= maxHeader
}

// ReadHeader reads the header at the start of r, a file of the given size, and checks that every tensor lies inside it.
func ReadHeader(r io.Reader, size int64) (*Header, error) {
	var length uint64
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil || length > maxHeader {
		return nil, errors.New("not a safetensors file")
	}
	h := &Header{entries: map[string]entry{}, size: lengthBytes + int64(length)}
	if h.size > size {
		return nil, errors.New("the file is cut off inside its safetensors header; copy or download it again")
	}
	var items map[string]json.RawMessage
	if err := json.NewDecoder(io.LimitReader(r, int64(length))).Decode(&items); err != nil {
		return nil, fmt.Errorf("the safetensors header is damaged: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(items)) {
		if err := h.add(name, items[name], size); err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
	}
	return h, nil
}

func (h *Header) add(name string, text []byte, fileSize int64) error {
	if name == metadataKey {
		return json.Unmarshal(text, &h.metadata)
	}
	var e entry
	if err := json.Unmarshal(text, &e); err != nil {
		return err
	}
	h.entries[name] = e
	return e.check(fileSize - h.size)
}

// Names lists the tensors, sorted.
func (h *Header) Names() []string { return slices.Sorted(maps.Keys(h.entries)) }

// Metadata gives the text that the file carries beside its tensors.
func (h *Header) Metadata() map[string]string { return h.metadata }

// Type gives a tensor's type, and whether the file has a tensor of that name.
func (h *Header) Type(name string) (tensor.Type, bool) {
	e, ok := h.entries[name]
	return e.tensorType(), ok
}

// Locate gives a tensor's type and where in the file it starts.
func (h *Header) Locate(name string) (t tensor.Type, offset int64, err error) {
	e, ok := h.entries[name]
	if !ok {
		return t, 0, fmt.Errorf("there is no tensor %q", name)
	}
	if t = e.tensorType(); t.DType == tensor.Invalid {
		return t, 0, fmt.Errorf("tensor %q has the type %q, which is not supported; save it as F32 or I64", name, e.DType)
	}
	return t, h.size + e.Offsets[0], nil
}
