package op

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/kernel/adjust"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// references reads the arrays that testdata/make_references.py wrote.
func references(t *testing.T) map[string]tensor.Tensor {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	archive, err := zip.OpenReader("testdata/references.npz")
	check(err)
	defer archive.Close()
	arrays := map[string]tensor.Tensor{}
	for _, file := range archive.File {
		r, err := file.Open()
		check(err)
		header, err := npy.ReadHeader(r)
		check(err)
		array := tensor.New(header.DType, header.Shape...)
		_, err = io.ReadFull(r, array.Data)
		check(err)
		arrays[strings.TrimSuffix(file.Name, ".npy")] = array
	}
	return arrays
}

// checkReference allows for float32's rounding. In bytes that can take a value to the next level, in a given share of them.
func checkReference(t *testing.T, name string, got, want tensor.Tensor, share float64) {
	t.Helper()
	if !got.Equal(want.Type) {
		t.Fatalf("%s gives %v, want %v", name, got.Type, want.Type)
	}
	var worst, off float64
	wanted := floats(want)
	for i, v := range floats(got) {
		difference := math.Abs(float64(v - wanted[i]))
		worst, off = max(worst, difference), off+difference/float64(len(wanted))
	}
	if got.DType == tensor.Uint8 && (worst > 1 || off > share) || got.DType != tensor.Uint8 && !(worst < 3e-6) {
		t.Errorf("%s is off by up to %v, and by %v on average", name, worst, off)
	}
}

// keyOf finds a sample for which rand_augment draws the named change first, in a direction.
func keyOf(name string, negative bool) random.Key {
	for i := 0; ; i++ {
		key := random.Seed(0).With(i)
		if change, s := (&randAugment{Magnitude: 1}).draw(key.With(0), 0); change.name == name && s < 0 == negative {
			return key
		}
	}
}

func TestRandAugmentMakesTorchvisionsChanges(t *testing.T) {
	arrays, checked := references(t), map[string]bool{}
	for name, want := range arrays {
		var kind, change string
		var magnitude int
		if _, err := fmt.Sscanf(name, "rand_augment %s %s %d", &kind, &change, &magnitude); err != nil {
			continue
		}
		ops := fmt.Sprintf("rand_augment: {count: 1, magnitude: %d}", max(magnitude, -magnitude))
		got, err := runOnce(t, mustCompile(t, ops, field("x", arrays[kind])).NewRunner(false), keyOf(change, magnitude < 0), arrays[kind])
		if err != nil {
			t.Fatal(err)
		}
		checkReference(t, name, got[0], want, 0.01)
		checked[change] = true
	}
	if len(checked) != len(augmentations) {
		t.Errorf("only %v were checked", checked)
	}
}

// recoloured gives what a function of package adjust makes of a picture.
func recoloured(in tensor.Tensor, change func(*adjust.Picture)) tensor.Tensor {
	values := tensor.Of(slices.Clone(floats(in)), in.Shape...)
	p := adjust.Picture{White: float32(white(in.DType)), Whole: in.DType == tensor.Uint8}
	p.Use(values.Float32s(), in.Shape[0], in.Shape[1], in.Shape[2])
	change(&p)
	return values.As(in.DType)
}

func TestColourOpsMatchTorchvision(t *testing.T) {
	arrays := references(t)
	for _, kind := range []string{"rgb", "grey", "float"} {
		in := arrays[kind]
		checkReference(t, "hue of "+kind, recoloured(in, func(p *adjust.Picture) { p.Hue(-0.42) }), arrays["hue "+kind], 0.01)
		checkReference(t, "all four changes of "+kind, recoloured(in, func(p *adjust.Picture) {
			p.Hue(0.13)
			p.Contrast(1.31)
			p.Saturation(0.63)
			p.Brightness(1.17)
		}), arrays["jitter "+kind], 0.01)
		checkReference(t, "blur of "+kind, apply(t, "random_blur: {lower: 1.3, upper: 1.3}", in, 1)[0], arrays["blur "+kind], 0.01)
	}
	const gamma = "random_gamma: {lower: 0.7, upper: 0.7}"
	checkReference(t, "gamma", apply(t, gamma, arrays["float"], 1)[0], arrays["gamma"], 0)
	// torchvision cuts bytes off where the op rounds them.
	checkReference(t, "gamma of bytes", apply(t, gamma, arrays["rgb"], 1)[0], apply(t, "rescale: {scale: 255, offset: 0.5}, cast: uint8", arrays["gamma"], 1)[0], 0)
}

func TestColorJitterAppliesItsDrawsInOrder(t *testing.T) {
	in, options := references(t)["rgb"], colorJitter{Brightness: 0.4, Contrast: 0.3, Saturation: 0.2, Hue: 0.1}
	for i, got := range apply(t, "color_jitter: {brightness: 0.4, contrast: 0.3, saturation: 0.2, hue: 0.1}", in, 10) {
		want := recoloured(in, func(p *adjust.Picture) {
			for _, change := range options.draw(random.Seed(0).With(i).With(0)) {
				change.apply(p, change.amount)
			}
		})
		if !bytes.Equal(got.Data, want.Data) || bytes.Equal(got.Data, in.Data) {
			t.Fatalf("sample %d is not what was drawn", i)
		}
	}
}

func TestBicubicResizeWithAntialiasMatchesPillowOnFloats(t *testing.T) {
	arrays := references(t)
	for _, size := range [][2]int{{7, 9}, {25, 14}} {
		ops := fmt.Sprintf("resize: {size: [%d, %d], method: bicubic, antialias: true}", size[0], size[1])
		checkReference(t, ops, apply(t, ops, arrays["float"], 1)[0], arrays[fmt.Sprint("bicubic ", size[0], " ", size[1])], 0)
	}
}
