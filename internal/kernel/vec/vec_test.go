package vec

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

func TestSliceFunctionsRoundEachStep(t *testing.T) {
	data := optest.Data{Key: random.Seed(4)}
	a := append(optest.Special(), data.Signed(120).Float32s()...)
	b, c, pixels := data.Signed(len(a)).Float32s(), data.Signed(len(a)).Float32s(), data.Whole(0, 256, len(a)).As(tensor.Uint8).Data
	const scale, offset = float32(2.0 / 255), float32(-0.3)
	defer func(k *Kernels) { best = k }(best)
	eachLevel(t, func(t *testing.T, k *Kernels) {
		best = k
		for _, f := range []struct {
			name string
			run  func(dst []float32)
			want func(i int) float32
		}{
			{"Fill", func(dst []float32) { Fill(dst, scale) }, func(int) float32 { return scale }},
			{"ScaleAdd", func(dst []float32) { ScaleAdd(dst, a, scale, offset) }, func(i int) float32 { return float32(a[i]*scale) + offset }},
			{"ScaleAddBytes", func(dst []float32) { ScaleAddBytes(dst, pixels, scale, offset) }, func(i int) float32 { return float32(float32(pixels[i])*scale) + offset }},
			{"MulAdd", func(dst []float32) { MulAdd(dst, a, b, c) }, func(i int) float32 { return float32(a[i]*b[i]) + c[i] }},
			{"Clip", func(dst []float32) { Clip(dst, a, offset, scale) }, func(i int) float32 { return min(max(a[i], offset), scale) }},
			{"Lerp", func(dst []float32) { Lerp(dst, a, b, scale) }, func(i int) float32 { return a[i] + float32((b[i]-a[i])*scale) }},
		} {
			for n := range a {
				got, want := make([]float32, len(a)), make([]float32, len(a))
				for i := range n {
					want[i] = f.want(i)
				}
				if f.run(got[:n]); !sameFloats(got, want) {
					t.Fatalf("%s of %d elements gave %v, want %v", f.name, n, got, want)
				}
			}
		}
	})
}

func TestShortInputPanicsBeforeAnyIsRead(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("ScaleAdd read past the end of its input")
		}
	}()
	ScaleAdd(make([]float32, 32), make([]float32, 31, 32), 1, 0)
}

func TestConversionsMatchTensor(t *testing.T) {
	values := arguments()[0]
	for half := range 1 << 16 { // every 16-bit float, and every tie between two
		bits := math.Float32bits(tensor.FromFloat16(uint16(half)))
		values = append(values, math.Float32frombits(bits), math.Float32frombits(bits|0x1000), math.Float32frombits(uint32(half)<<16|0x8000))
	}
	values = append(values, 0x1p31, -0x1p31, 255.5)
	floats := tensor.Of(values, len(values))
	eachLevel(t, func(t *testing.T, k *Kernels) {
		for dtype := tensor.Bool; dtype <= tensor.BFloat16; dtype++ {
			want, got := floats.As(dtype), tensor.New(dtype, len(values))
			k.FromFloat32(got.Data, values, dtype)
			// NaNs may differ in their payloads.
			if !bytes.Equal(got.Data, want.Data) && (!dtype.IsFloat() || !sameFloats(got.As(tensor.Float32).Float32s(), want.As(tensor.Float32).Float32s())) {
				t.Errorf("FromFloat32 to %v differs", dtype)
			}
			widened := make([]float32, len(values))
			if k.ToFloat32(widened, want.Data, dtype); !sameFloats(widened, want.As(tensor.Float32).Float32s()) {
				t.Errorf("ToFloat32 from %v differs", dtype)
			}
		}
	})
}

func TestUpdateLeavesNoDenormals(t *testing.T) {
	isDenormal := func(v float32) bool { return v != 0 && abs(v) < 0x1p-126 }
	eachLevel(t, func(t *testing.T, k *Kernels) {
		for rule := program.Momentum; rule <= program.RMSProp; rule++ {
			op := program.Update{Rule: rule, Beta1: 0.9, Beta2: 0.9, Epsilon: 1e-7}
			w, gradient := make([]float32, 37), make([]float32, 37)
			slot0, slot1 := slices.Repeat([]float32{1e-36}, 37), slices.Repeat([]float32{1e-36}, 37)
			for range 300 {
				k.Update(&op, Step{Rate: 1e-3, Scale: 1}, w, gradient, slot0, slot1)
				if slices.ContainsFunc(slices.Concat(slot0, slot1), isDenormal) {
					t.Fatalf("%v left a denormal", op)
				}
			}
		}
		tiny := []float32{0x1p-126}
		if k.Binary[program.Mul](tiny, tiny, []float32{0.5}); math.Float32bits(tiny[0]) == 0 {
			t.Error("denormals are still flushed after Update")
		}
	})
}

func BenchmarkUpdate(b *testing.B) {
	const n = 1 << 14
	data, op := optest.Data{Key: random.Seed(5)}, program.Update{Rule: program.Adam, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-7}
	w, gradient, m, v := data.Signed(n).Float32s(), data.Signed(n).Float32s(), data.Signed(n).Float32s(), data.Uniform(0, 1, n).Float32s()
	for _, level := range isa.Supported() {
		b.Run(level.String(), func(b *testing.B) {
			for b.Loop() {
				For(level).Update(&op, Step{Rate: 1e-3, Scale: 1}, w, gradient, m, v)
			}
		})
	}
}
