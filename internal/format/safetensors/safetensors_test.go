package safetensors

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

func TestWrittenTensorsReadBackAligned(t *testing.T) {
	tensors := []Named{
		{"bytes", tensor.Of([]uint8{1, 2, 3}, 3)},
		{"empty", tensor.New(tensor.BFloat16, 0, 2)},
		{"net.kernel", tensor.Of([]float32{1, 2}, 1, 2)},
		{"scalar", tensor.Of([]int64{7})},
	}
	var b bytes.Buffer
	if err := Write(&b, tensors, map[string]string{"step": "3"}); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "w.safetensors")
	if err := os.WriteFile(path, b.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
	f, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if !slices.Equal(f.Names(), []string{"bytes", "empty", "net.kernel", "scalar"}) || f.Metadata()["step"] != "3" || !Sniff(b.Bytes()) {
		t.Errorf("got %v and %v", f.Names(), f.Metadata())
	}
	for _, want := range tensors {
		got, err := f.Read(want.Name)
		_, offset, _ := f.Locate(want.Name)
		if typ, ok := f.Type(want.Name); err != nil || !ok || !typ.Equal(want.Type) || !bytes.Equal(got.Data, want.Data) || int(offset)%want.DType.Size() != 0 {
			t.Errorf("%s came back as %v from offset %d, %v", want.Name, got, offset, err)
		}
	}
	if _, err := f.Read("bias"); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("a missing tensor gave %v", err)
	}
}

func TestNameCannotBeWrittenTwice(t *testing.T) {
	x := Named{"x", tensor.New(tensor.Int8)}
	if err := Write(io.Discard, []Named{x, x}, nil); err == nil {
		t.Error("it was")
	}
}

// file has 8 bytes of values.
func file(header string) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), make([]byte, 8))
}

func withTensor(dtype, shape, offsets string) []byte {
	return file(`{"x": {"dtype": "` + dtype + `", "shape": ` + shape + `, "data_offsets": ` + offsets + `}}`)
}

func badFiles() map[string][]byte {
	return map[string][]byte{
		"not a safetensors": []byte("some other file"),
		"inside its":        file("{}")[:9],
		"damaged":           file("{"),
		"not a range":       withTensor("U8", "[0]", "[8, 0]"),
		"cut off, 4 bytes":  withTensor("F32", "[3]", "[0, 12]"),
		"takes 4 bytes":     withTensor("F32", "[]", "[0, 8]"),
		"limit":             withTensor("F32", "[4294967296, 4294967296]", "[0, 0]"),
		"not supported":     withTensor("F8_E4M3", "[8]", "[0, 8]"),
	}
}

func TestBadFilesAreExplained(t *testing.T) {
	for want, data := range badFiles() {
		h, err := ReadHeader(bytes.NewReader(data), int64(len(data)))
		if err == nil {
			_, _, err = h.Locate("x")
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzReadHeader(f *testing.F) {
	f.Add(withTensor("F32", "[2]", "[0, 8]"))
	for _, data := range badFiles() {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := ReadHeader(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		for _, name := range h.Names() {
			if typ, offset, err := h.Locate(name); err == nil && (offset < lengthBytes || int(offset)+typ.Bytes() > len(data)) {
				t.Errorf("%v at %d lies outside the file", typ, offset)
			}
		}
	})
}
