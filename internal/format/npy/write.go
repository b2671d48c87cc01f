package npy

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
)

// Write writes t as a .npy file.
func Write(w io.Writer, t tensor.Tensor) error {
	if err := WriteHeader(w, t.Type); err != nil {
		return err
	}
	_, err := w.Write(t.Data)
	return err
}

// WriteHeader writes what precedes the values of an array. The header's size does not depend on the length
// of the first axis, so a writer that learns that length last can go back and write the header again.
func WriteHeader(w io.Writer, t tensor.Type) error {
	code, ok := codes[t.DType]
	if !ok {
		return fmt.Errorf(".npy files cannot hold %v; cast to float32", t.DType)
	}
	order := "<"
	if t.DType.Size() == 1 {
		order = "|"
	}
	var axes strings.Builder
	for _, n := range t.Shape {
		fmt.Fprintf(&axes, "%d, ", n)
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }", order, code, axes.String())

	const prefix, alignment, maxDigits = len(Magic) + 4, 64, 19
	spare := maxDigits - max(strings.IndexByte(axes.String(), ','), 0)
	length := (prefix+len(text)+spare+alignment)/alignment*alignment - prefix
	if length > math.MaxUint16 {
		return fmt.Errorf(".npy files cannot hold %d axes", len(t.Shape))
	}
	header := binary.LittleEndian.AppendUint16([]byte(Magic+"\x01\x00"), uint16(length))
	_, err := w.Write(fmt.Appendf(header, "%-*s\n", length-1, text))
	return err
}

// WriteZip writes a .npz file that holds each tensor under its name.
func WriteZip(w io.Writer, names []string, tensors []tensor.Tensor) error {
	archive := zip.NewWriter(w)
	for i, name := range names {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name + ".npy", Method: zip.Store})
		if err != nil {
			return err
		}
		if err := Write(entry, tensors[i]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return archive.Close()
}
