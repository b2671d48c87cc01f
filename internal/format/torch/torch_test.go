package torch_test

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/format/torch"
	"github.com/pipe/pipe/internal/tensor"
)

// PyTorch 2.13 wrote these, with the same tensors: as it does by default, in its older format, and inside a
// training checkpoint with pickle's protocol 4. Most of the tensors are views of one arange(24).
var samples = []string{"archive.pt", "stream.pt", "checkpoint.pt"}

func sample(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func open(data []byte) (*torch.StateDict, error) {
	return torch.Open(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func TestTensorsAreReadInRowMajorOrder(t *testing.T) {
	counting, transposed := make([]float32, 24), make([]float32, 24)
	for i := range counting {
		counting[i], transposed[i] = float32(i), float32(i%4*6+i/4)
	}
	pair := tensor.Of([]float32{1.5, -2}, 2)
	wanted := map[string]tensor.Tensor{
		"plain": tensor.Of(counting, 2, 3, 4), "transposed": tensor.Of(transposed, 6, 4), "part": tensor.Of([]float32{5, 7, 9}, 3),
		"expanded": tensor.Of([]float32{1, 2, 1, 2}, 2, 2), "parameter": pair, "half": pair.As(tensor.Float16), "bfloat": pair.As(tensor.BFloat16),
		"count": tensor.Of([]int64{7}), "empty": tensor.New(tensor.Float32, 0, 3), "inner.0": tensor.Of([]float32{0}, 1),
	}
	for _, name := range samples {
		d, err := open(sample(t, name))
		if err != nil || len(d.Names()) != len(wanted) || !torch.Sniff(sample(t, name)[:16]) {
			t.Fatalf("%s: %v, %v", name, d, err)
		}
		for key, want := range wanted {
			if got, err := d.Read(key); err != nil || !got.Equal(want.Type) || !slices.Equal(got.Data, want.Data) {
				t.Errorf("%s: %s is %v (%v), want %v", name, key, got, err, want)
			}
		}
	}
}

func TestAFileThatNeedsCodeIsRefusedByName(t *testing.T) {
	if _, err := open(sample(t, "module.pt")); err == nil || !strings.Contains(err.Error(), `needs "torch.nn.modules.linear.Linear"`) {
		t.Errorf("a whole module gave %v", err)
	}
}

func TestACutFileIsRefused(t *testing.T) {
	for _, name := range samples {
		data := sample(t, name)
		for size := 16; size < len(data); size++ {
			if _, err := open(data[:size]); err == nil || !strings.Contains(err.Error(), "cut off") {
				t.Fatalf("%d bytes of %s gave %v", size, name, err)
			}
		}
	}
}

func FuzzOpen(f *testing.F) {
	for _, name := range samples {
		f.Add(sample(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := open(data)
		if err != nil {
			return
		}
		for _, name := range d.Names() {
			// A view can repeat its storage any number of times, so callers compare its type with a weight's first.
			if want, _ := d.Type(name); want.Bytes() < 1<<20 {
				if got, err := d.Read(name); err == nil && len(got.Data) != want.Bytes() {
					t.Errorf("%s has %d bytes for %v", name, len(got.Data), want)
				}
			}
		}
	})
}
