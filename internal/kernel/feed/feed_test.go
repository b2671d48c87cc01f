package feed

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/kernel/isa"
)

func TestThresholdCountsEqualValuesAndNotNaN(t *testing.T) {
	values, flags := []float32{-1, 0.5, float32(math.NaN()), 0.49, 9}, []int32{0, 1, 0, 0, 1}
	for _, level := range isa.Supported() {
		for n := range 50 {
			got := slices.Repeat([]int32{7}, n+1)
			NewThreshold(level, 0.5).Apply(got[:n], slices.Repeat(values, 10))
			if want := slices.Concat(slices.Repeat(flags, 10)[:n], []int32{7}); !slices.Equal(got, want) {
				t.Fatalf("%v: got %v", level, got)
			}
		}
	}
}

func TestOneHotMarksOnlyNumbersThatAreClasses(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, level := range isa.Supported() {
		for range 400 {
			classes, numbers := 1+r.IntN(20), make([]int32, r.IntN(50))
			want := make([]float32, len(numbers)*classes, len(numbers)*classes+1)
			for i := range numbers {
				class := r.IntN(classes+2) - 1
				if numbers[i] = int32(class); class >= 0 && class < classes {
					want[i*classes+class] = 1
				}
			}
			got := slices.Repeat([]float32{7}, len(want)+1)
			if NewOneHot(level, classes).Apply(got, numbers); !slices.Equal(got, append(want, 7)) {
				t.Fatalf("%v: %v of %d classes gave %v", level, numbers, classes, got)
			}
		}
	}
}

func TestStreamAndSpreadWriteExactlyTheirRange(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	src := make([]byte, 8*1100)
	for i := range src {
		src[i] = byte(i%251 + 1)
	}
	for _, level := range isa.Supported() {
		for range 400 {
			size := 1 << r.IntN(4)
			from, n := r.IntN(line), size*(1+r.IntN([]int{40, 1100}[r.IntN(2)]))
			framed := func(middle []byte) []byte { return slices.Concat(make([]byte, from), middle, make([]byte, line)) }
			got := framed(make([]byte, n))
			if Stream(level, got[from:from+n], src); !bytes.Equal(got, framed(src[:n])) {
				t.Fatalf("%v: Stream of %d bytes to offset %d is wrong", level, n, from)
			}
			if Fill(level, got[from:from+n], size); !bytes.Equal(got, framed(bytes.Repeat(src[:size], n/size))) {
				t.Fatalf("%v: Spread of %d over %d bytes at offset %d is wrong", level, size, n, from)
			}
		}
	}
}
