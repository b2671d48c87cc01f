package cachefile

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

var fields = []sample.Field{
	{Name: "x", Type: tensor.Type{DType: tensor.Uint8, Shape: tensor.Shape{tensor.Unknown}}},
	{Name: "y", Type: tensor.Type{DType: tensor.Float64}},
}

// written gives a file with one sample.
func written(t testing.TB) []byte {
	path := filepath.Join(t.TempDir(), "cache")
	w, err := Create(t.Context(), path, Fingerprint{1})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	if err := w.Add(0, 7, 0, []sample.Buffer{{Tensor: tensor.Of([]uint8{1, 2, 3}, 3)}, {Tensor: tensor.Of([]float64{0.5})}}); err != nil {
		t.Fatal(err)
	}
	if _, err := w.Commit(); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestOnlyAWholeFileWithTheRightFingerprintHasATable(t *testing.T) {
	data := written(t)
	for n := range len(data) + 1 {
		for _, fingerprint := range []Fingerprint{{1}, {2}} {
			entries, ok := readTable(bytes.NewReader(data[:n]), int64(n), fingerprint)
			if ok != (n == len(data) && fingerprint == Fingerprint{1}) || ok && entries[0].Index != 7 {
				t.Errorf("%d of %d bytes with fingerprint %d: got %v, %v", n, len(data), fingerprint[0], entries, ok)
			}
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(written(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := readTable(bytes.NewReader(data), int64(len(data)), Fingerprint{1})
		for _, e := range entries {
			into := sample.Sample{Fields: make([]sample.Buffer, len(fields))}
			if decode(data[e.Offset:][:e.Size], fields, &into) && len(into.Fields[0].Data) != into.Fields[0].Bytes() {
				t.Errorf("%v has %d bytes", into.Fields[0].Type, len(into.Fields[0].Data))
			}
		}
	})
}
