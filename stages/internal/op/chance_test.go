package op

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

func TestProbabilityLeavesSomeSamplesAloneAndTheOthersAsTheyWere(t *testing.T) {
	const samples = 400
	in := noise(tensor.Uint8, 9, 12, 1)
	same := func(a, b tensor.Tensor) bool { return a.Equal(b.Type) && bytes.Equal(a.Data, b.Data) }
	for _, op := range []string{
		"random_flip: {vertical: true,", "random_rot90: {", "random_rotate: {degrees: 90,", "random_elastic: {sigma: 3,",
		"random_zoom: {margin: 0.4,", "random_brightness: {max_delta: 0.5,", "random_contrast: {lower: 2, upper: 3,",
		"random_noise: {std: 0.1,", "random_gamma: {lower: 2, upper: 3,", "random_blur: {lower: 1, upper: 2,",
	} {
		with := func(probability string) [][]tensor.Tensor {
			chain := mustCompile(t, op+" field: [image, mask], probability: "+probability+"}", field("image", in), field("mask", in))
			return run(t, chain, false, samples, in, in)
		}
		always, never := with("1"), with("0")
		var changed, acted float64
		for i, got := range with("0.3") {
			if !same(never[i][0], in.As(always[i][0].DType)) || !same(never[i][1], in.As(always[i][1].DType)) {
				t.Fatalf("%s changes a sample with a probability of 0", op)
			}
			equals := func(want []tensor.Tensor) bool { return slices.EqualFunc(got, want, same) }
			if !equals(always[i]) && !equals(never[i]) {
				t.Fatalf("%s neither acts on both fields of sample %d with its usual draws, nor leaves both", op, i)
			}
			if !slices.EqualFunc(always[i], never[i], same) {
				changed++
			}
			if !equals(never[i]) {
				acted++
			}
		}
		if share := acted / changed; !(math.Abs(share-0.3) < 0.08) { // That is three standard errors.
			t.Errorf("%s acts on %v of the samples, want 0.3", op, share)
		}
	}
}
