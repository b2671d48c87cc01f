package resample

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/kernel/isa"
)

// randomTaps stretches, shrinks, reverses or scatters a row of width pixels.
func randomTaps(r *rand.Rand, width int) []Tap {
	taps := make([]Tap, 1+r.IntN(70))
	for i := range taps {
		left := i * width / len(taps)
		taps[i] = Tap{int32(left), int32(min(left+1, width-1)), r.Float32()}
	}
	switch r.IntN(3) {
	case 0:
		slices.Reverse(taps)
	case 1:
		r.Shuffle(len(taps), func(i, j int) { taps[i], taps[j] = taps[j], taps[i] })
	}
	return taps
}

func TestBlendMatchesItsFormulaAndStaysInsideTheRow(t *testing.T) {
	for _, level := range isa.Supported() {
		r := rand.New(rand.NewPCG(1, 2))
		var blend Blend
		for range 500 {
			width, channels := 1+r.IntN(70), 1+r.IntN(5)
			taps, src := randomTaps(r, width), make([]float32, width*channels)
			for i := range src {
				src[i] = r.Float32()
			}
			var want []float32
			for _, tap := range taps {
				for c := range channels {
					a, b := src[int(tap.Left)*channels+c], src[int(tap.Right)*channels+c]
					want = append(want, a+float32((b-a)*tap.Weight))
				}
			}
			want = append(want, make([]float32, 16)...)
			got := make([]float32, len(want))
			blend.Plan(level, taps, width, channels)
			blend.Row(got, src)
			if !slices.Equal(got, want) {
				t.Fatalf("%v, %d to %d pixels of %d channels:\ngot  %v\nwant %v", level, width, len(taps), channels, got, want)
			}
		}
	}
}

func TestPickCopiesTheListedPixelsAndStaysInsideTheRow(t *testing.T) {
	for _, level := range isa.Supported() {
		r := rand.New(rand.NewPCG(3, 4))
		var pick Pick
		for range 500 {
			width, size := 1+r.IntN(200), 1+r.IntN(20)
			src := make([]byte, width*size)
			for i := range src {
				src[i] = byte(r.Uint32())
			}
			var pixels []int32
			var want []byte
			for _, tap := range randomTaps(r, width) {
				pixels, want = append(pixels, tap.Left), append(want, src[int(tap.Left)*size:][:size]...)
			}
			want = append(want, make([]byte, 16)...)
			got := make([]byte, len(want))
			pick.Plan(level, pixels, width, size)
			pick.Row(got, src)
			if !bytes.Equal(got, want) {
				t.Fatalf("%v, pixels %v of %d bytes:\ngot  %v\nwant %v", level, pixels, size, got, want)
			}
		}
	}
}
