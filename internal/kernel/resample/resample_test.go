package resample

import (
	"bytes"
	"math"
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

func randomBytes(r *rand.Rand, n int) []byte {
	values := make([]byte, n)
	for i := range values {
		values[i] = byte(r.IntN(3) * r.IntN(256)) // Many are 0, so that a cubic filter undershoots.
	}
	return values
}

// The tests of package op hold the portable results against Pillow's.
func TestFiltersGiveThePortableBitsAndStayInsideTheRow(t *testing.T) {
	const spare = 16
	r := rand.New(rand.NewPCG(5, 6))
	for range 500 {
		from, to, channels, filter := 1+r.IntN(60), 1+r.IntN(60), 1+r.IntN(5), []Filter{Triangle, Cubic}[r.IntN(2)]
		first := r.IntN(to)
		n, src := 1+r.IntN(to-first), randomBytes(r, 70*from)
		rowSize, row := 1+r.IntN(70), r.IntN(n)
		results := func(level isa.Level) (along, across []byte, floats []float32) {
			var a ByteAxis
			a.Plan(level, filter, from, to, first, n)
			_, inputs := a.Inputs()
			along, across, floats = make([]byte, n*channels+spare), make([]byte, rowSize+spare), make([]float32, n*channels+spare)
			a.Along(along, src[:inputs*channels], channels)
			a.Across(across[:rowSize], src[:inputs*rowSize], row)
			FilterRow(level, floats, toFloats(src[:inputs*channels]), channels, a.supports, toFloats(a.weights), a.stride)
			return along, across, floats
		}
		wantAlong, wantAcross, wantFloats := results(isa.Portable)
		for _, level := range isa.Supported()[1:] {
			if along, across, floats := results(level); !bytes.Equal(along, wantAlong) || !bytes.Equal(across, wantAcross) || !slices.Equal(floats, wantFloats) {
				t.Fatalf("%v differs from %d to %d pixels of %d channels", level, from, to, channels)
			}
		}
	}
}

func toFloats[T uint8 | int32](values []T) (floats []float32) {
	for _, v := range values {
		floats = append(floats, float32(v)/7)
	}
	return floats
}

func TestMoveTakesTheNearestPixelOrABlankOne(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for range 500 {
		height, width, size := 1+r.IntN(30), 1+r.IntN(30), 1+r.IntN(13)
		spread := []float64{0.1, 2}[r.IntN(2)]
		some := func() float64 { return float64(r.IntN(2)) * spread * r.NormFloat64() }
		a := Affine{YY: 1 + some(), YX: some(), Y: 5 * some(), XY: some(), XX: 1 + some(), X: 5 * some()}
		src, blank := randomBytes(r, height*width*size), bytes.Repeat([]byte{7}, width*size)
		var want []byte
		for i := range height * width {
			y, x, pixel := float64(i/width), float64(i%width), blank
			sy, sx := int(math.Round(a.YY*y+a.YX*x+a.Y)), int(math.Round(a.XY*y+a.XX*x+a.X))
			if sy >= 0 && sy < height && sx >= 0 && sx < width {
				pixel = src[(sy*width+sx)*size:]
			}
			want = append(want, pixel[:size]...)
		}
		got := make([]byte, len(src))
		if a.Move(got, src, blank, width, size); !bytes.Equal(got, want) {
			t.Fatalf("%+v moves %d×%d pixels of %d bytes wrongly", a, height, width, size)
		}
	}
}
