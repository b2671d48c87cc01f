package tiff

import (
	"bytes"
	"image"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	xtiff "golang.org/x/image/tiff"

	"github.com/pipe/pipe/internal/tensor"
)

func written(t *testing.T, maxClassic int64, pages ...tensor.Tensor) []byte {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "stack.tif"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	w := NewWriter(file)
	w.maxClassic = maxClassic
	for _, page := range pages {
		if err := w.WritePage(page); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestWrittenPagesAreReadBack(t *testing.T) {
	want := []tensor.Tensor{noise(0, tensor.Float32, 300, 500, 1)} // in several strips
	for _, dtype := range allTypes {
		for channels := 1; channels <= 5; channels++ {
			want = append(want, noise(byte(channels), dtype, 3, 5, channels))
		}
	}
	for maxClassic, version := range map[int64]byte{math.MaxUint32: 42, 1000: 43} {
		file := written(t, maxClassic, want...)
		if got, err := readAll(new(Decoder), file); err != nil || file[2] != version || !slices.EqualFunc(got, want, same) {
			t.Errorf("version %d, want %d: %v", file[2], version, err)
		}
	}
}

func TestAnotherLibraryReadsAGreyPage(t *testing.T) {
	want := noise(1, tensor.Uint8, 600, 500)
	m, err := xtiff.Decode(bytes.NewReader(written(t, math.MaxUint32, want)))
	if got, ok := m.(*image.Gray); !ok || !bytes.Equal(got.Pix, want.Data) {
		t.Errorf("got a %T, %v", m, err)
	}
}

func TestOnlyImagesOfNumbersCanBePages(t *testing.T) {
	for want, page := range map[string]tensor.Tensor{
		"not [4]": tensor.New(tensor.Uint8, 4), "not [0, 4]": tensor.New(tensor.Uint8, 0, 4), "add a cast": tensor.New(tensor.Bool, 4, 4),
	} {
		if err := NewWriter(nil).WritePage(page); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := NewWriter(nil).Close(); err == nil {
		t.Error("a file without pages was written")
	}
}
