package optest

import (
	"math"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// Poisoned is n bytes of Poison.
func Poisoned(n int) []byte {
	data := tensor.Alloc(n)
	for i := range data {
		data[i] = Poison
	}
	return data
}

// Blank is the one output of an op that must write all of it.
func Blank(dtype tensor.DType, shape ...int) []tensor.Tensor {
	t := tensor.Type{DType: dtype, Shape: shape}
	return []tensor.Tensor{{Type: t, Data: Poisoned(t.Bytes())}}
}

// Data makes Float32 tensors from a fixed sequence of random numbers.
type Data struct {
	Key  random.Key
	made int
}

// Uniform draws from low to high.
func (d *Data) Uniform(low, high float32, shape ...int) tensor.Tensor {
	d.made++
	t, key := tensor.New(tensor.Float32, shape...), d.Key.With(d.made)
	values := t.Float32s()
	for i := range values {
		values[i] = low + (high-low)*key.Float32(i)
	}
	return t
}

// Signed draws from -1 to 1.
func (d *Data) Signed(shape ...int) tensor.Tensor { return d.Uniform(-1, 1, shape...) }

// Whole draws whole numbers from low to high-1, which makes ties likely and sums exact.
func (d *Data) Whole(low, high float32, shape ...int) tensor.Tensor {
	t := d.Uniform(low, high, shape...)
	values := t.Float32s()
	for i, v := range values {
		values[i] = float32(math.Floor(float64(v)))
	}
	return t
}

// Spoiled is a few small whole numbers, of which about one in every is an infinity or NaN.
func (d *Data) Spoiled(every int, shape ...int) tensor.Tensor {
	t := d.Whole(-3, 4, shape...)
	values := t.Float32s()
	for i, pick := range d.Whole(0, float32(every*len(nonFinite)), shape...).Float32s() {
		if int(pick) < len(nonFinite) {
			values[i] = nonFinite[int(pick)]
		}
	}
	return t
}

var nonFinite = []float32{float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1))}

// Special lists the values at which functions tend to go wrong: zeros, poles, ends of ranges, infinities and NaN.
func Special() []float32 {
	values := []float32{float32(math.NaN())}
	for _, v := range []float32{0, 1e-30, 1e-6, 0.25, 0.5, 1, 1.5, 2, 3, 4.5, 7, 20, 80, 200, 1e4, 1e9, 1e30, float32(math.Inf(1))} {
		values = append(values, v, -v)
	}
	return values
}
