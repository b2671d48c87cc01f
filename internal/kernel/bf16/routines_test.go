package bf16

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/tensor"
)

func native(t *testing.T) *Routines {
	if Native() == nil {
		t.Skip("this processor lacks avx512_bf16")
	}
	return Native()
}

// checkDefinition runs sums of two pairs that tell VDPBF16PS from other ways of adding up four products.
func checkDefinition(t *testing.T, r *Routines) {
	for name, c := range map[string]struct {
		x, y [4]float32
		want float32
	}{
		"the upper element comes first":      {[4]float32{0, 1, -1, 0x1p-30}, [4]float32{1, 1, 1, 1}, 0},
		"ties go to even":                    {[4]float32{0, 1, 0, 0x3p-24}, [4]float32{1, 1, 1, 1}, 1 + 0x1p-22},
		"a product cannot overflow":          {[4]float32{0x1p64, -0x1p127}, [4]float32{0x1p64, 1}, 0x1p127},
		"a product cannot underflow":         {[4]float32{0x1p-70, 0x1p-126}, [4]float32{0x1p-70, 1}, 0x1p-126 + 0x1p-140},
		"a sum can overflow":                 {[4]float32{0x1p127, 0x1p127}, [4]float32{1, 1}, float32(math.Inf(1))},
		"a subnormal factor is zero":         {[4]float32{0x1p-127, 0x1p100}, [4]float32{0x1p100, 0x1p-127}, 0},
		"a subnormal sum is zero":            {[4]float32{0x1p-126, 0x1p-126}, [4]float32{-1, 1.5}, 0},
		"a sum that rounds to normal is not": {[4]float32{0x1p-80, 0x1p-126}, [4]float32{-0x1p-80, 1}, 0x1p-126},
	} {
		a, b, sums := make([]uint16, 4), make([]uint16, 4*panelWidth), make([]float32, tileRows*lanes)
		for i := range a {
			a[i], b[i/2*2*panelWidth+i%2] = tensor.ToBFloat16(c.x[i]), tensor.ToBFloat16(c.y[i])
		}
		if r.multiply[0](sums, a, b, 1, 2, lanes, 0, 2); sums[0] != c.want {
			t.Errorf("%s: got %x, want %x", name, sums[0], c.want)
		}
	}
}

func TestPortableFollowsTheDefinition(t *testing.T) { checkDefinition(t, Portable()) }
func TestNativeFollowsTheDefinition(t *testing.T)   { checkDefinition(t, native(t)) }

// extremes gives n values of one of the sizes at which products underflow or overflow, or some that are not finite.
func (d *draws) extremes(n int) []uint16 {
	size := oneOf(d, float32(1), 0x1p-62, 0x1p-123, 0x1p64)
	return tensor.View[uint16](oneOf(d, d.Uniform(-size, size, n), d.Spoiled(50, n)).As(tensor.BFloat16).Data)
}

func TestNativeMultiplyMatchesPortable(t *testing.T) {
	r := native(t)
	rapid.Check(t, func(t *rapid.T) {
		d := newDraws(t)
		kernel, tiles, pairs, stride := d.between(0, len(r.multiply)-1), d.between(1, 3), d.between(1, 9), d.between(panelWidth, 70)
		rows, rowStep, pairStep := tiles*tileRows, 2*d.between(1, 20), 2*d.between(1, 20)
		a, b := d.extremes(rows*rowStep+pairs*pairStep), d.extremes(2*pairs*panelWidth)
		size := oneOf(d, float32(0), 1)
		got := d.Uniform(-size, size, (rows+1)*stride).Float32s()
		want := slices.Clone(got)
		r.multiply[kernel](got, a, b, tiles, pairs, stride, rowStep, pairStep)
		Portable().multiply[kernel](want, a, b, tiles, pairs, stride, rowStep, pairStep)
		if distance := (optest.Tolerance{Floor: 1}).Between(tensor.Of(got, len(got)), tensor.Of(want, len(want))); distance > 0 {
			t.Fatalf("the sums differ by %g", distance)
		}
	})
}

func TestNativePackingMatchesPortable(t *testing.T) {
	r := native(t)
	rapid.Check(t, func(t *rapid.T) {
		d := newDraws(t)
		rows, width, fast, plain := d.between(1, 5), d.between(1, 100), r.copyRows, copyRowsGo
		if d.coin() {
			width, fast, plain = roundUp(width, lanes), r.interleave, interleaveGo
		}
		dstStride, srcStride := 2*width+d.between(0, 9), d.between(1, 120)
		src, got := d.extremes(2*rows*srcStride+width), d.extremes((rows+1)*dstStride)
		want := slices.Clone(got)
		fast(got, src, rows, width, dstStride, srcStride)
		plain(want, src, rows, width, dstStride, srcStride)
		if !slices.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}
