package checkpoint_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/checkpoint"
)

var sample = checkpoint.Checkpoint{
	Progress: []byte(`{"steps":7}`),
	Tensors: safetensors.Held(
		safetensors.Named{Name: "dense_0.kernel", Tensor: tensor.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 3)},
		safetensors.Named{Name: "train/updates", Tensor: tensor.Of([]int32{7})},
	),
}

func saved(t testing.TB) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := sample.Write(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func load(t *testing.T, dir string, data []byte) (checkpoint.Checkpoint, error) {
	t.Helper()
	path := filepath.Join(dir, "loaded")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return checkpoint.Load(path)
}

// isSample closes the checkpoint.
func isSample(c checkpoint.Checkpoint) bool {
	defer c.Close()
	return bytes.Equal(c.Progress, sample.Progress) && slices.EqualFunc(c.Tensors, sample.Tensors, func(a, b safetensors.Lazy) bool {
		got, err := a.Read()
		want, _ := b.Read()
		return err == nil && a.Name == b.Name && a.Equal(b.Type) && bytes.Equal(got.Data, want.Data)
	})
}

func TestNoFlippedBitOrCutGivesOtherContents(t *testing.T) {
	dir, whole := t.TempDir(), saved(t)
	if c, err := load(t, dir, whole); err != nil || !isSample(c) {
		t.Fatalf("the whole file gives %v, %v", c, err)
	}
	for i := range whole {
		if _, err := load(t, dir, whole[:i]); err == nil {
			t.Errorf("the first %d bytes load", i)
		}
		flipped := slices.Clone(whole)
		flipped[i] ^= 1 << (i % 8)
		if c, err := load(t, dir, flipped); err == nil && !isSample(c) {
			t.Errorf("a flip in byte %d gives %v", i, c)
		}
	}
}

func TestALaterFormatIsNotTakenForDamage(t *testing.T) {
	later := bytes.Replace(saved(t), []byte(`"pipe.checkpoint":"1"`), []byte(`"pipe.checkpoint":"3"`), 1)
	if _, err := load(t, t.TempDir(), later); !errors.Is(err, checkpoint.ErrNewer) {
		t.Errorf("got %v, want %v", err, checkpoint.ErrNewer)
	}
}

// The fuzzer cannot make a checksum, so whatever loads must be the sample.
func FuzzLoad(f *testing.F) {
	f.Add(saved(f))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := load(t, dir, data); err == nil && !isSample(c) {
			t.Errorf("it loads as %v", c)
		}
	})
}
