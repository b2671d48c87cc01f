package op

import (
	"math"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

func TestOpsOnAVolumeGiveTheirDefinitions(t *testing.T) {
	column := tensor.Of([]float32{0, 8}, 2, 1, 1, 1)
	for ops, want := range map[string][]float32{
		"resize: [4, 1, 1]":                          {0, 2, 6, 8},
		"resize: {size: [4, 1, 1], method: nearest}": {0, 0, 8, 8},
		"resize: {size: [1, 1, 1], antialias: true}": {4},
		"crop_or_pad: {size: [5, 1, 1], fill: 3}":    {3, 0, 8, 3, 3},
		"standardize": {-1, 1},
		"random_contrast: {lower: 0.5, upper: 0.5001}": {2, 6},
	} {
		if got := floats(apply(t, ops, column, 1)[0]); !near(got, want, 1e-3) {
			t.Errorf("%s gives %v, want %v", ops, got, want)
		}
	}
}

func TestRandomMovesKeepAVolumeAndItsMaskTogether(t *testing.T) {
	// Each of eight blocks has its class as its brightness, so the two may differ only where blocks meet.
	const n = 24
	classes := make([]int32, n*n*n)
	for i := range classes {
		classes[i] = int32(i/(n*n)/12*4 + i/n%n/12*2 + i%n/12)
	}
	mask := tensor.Of(classes, n, n, n, 1)
	image := mask.As(tensor.Float32)
	for _, op := range []string{
		"random_flip: {horizontal: false, depth: true,", "random_crop: {size: [12, 20, 20],", "random_rot90: {",
		"random_rotate: {degrees: 30,", "random_zoom: {margin: 0.3,", "random_elastic: {sigma: 1,",
	} {
		chain := mustCompile(t, op+" field: [image, mask]}", field("image", image), field("mask", mask))
		results, changed := run(t, chain, false, 8, image, mask), false
		for _, s := range results {
			apart, values, labels := 0, floats(s[0]), floats(s[1])
			for i, label := range labels {
				if math.Abs(float64(values[i]-label)) > 0.01 {
					apart++
				}
			}
			if changed = changed || !slices.Equal(labels, floats(results[0][1])); apart > len(labels)/4 {
				t.Errorf("%s: %d of %d voxels differ from their mask", op, apart, len(labels))
			}
		}
		if !changed {
			t.Errorf("%s gives the same for every sample", op)
		}
	}
}

func TestLargestComponentKeepsOnePartOfEachClass(t *testing.T) {
	mask := tensor.Of([]int32{
		1, 0, 0, 1, 0, 2,
		0, 0, 0, 1, 0, 0,

		0, 1, 0, 0, 0, 0, // Voxels that touch by an edge or a corner are connected.
		1, 0, 0, 0, 2, 2,
	}, 2, 2, 6, 1)
	want := []float32{1, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 2, 2}
	if got := floats(apply(t, "largest_component", mask, 1)[0]); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
