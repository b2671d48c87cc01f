// Package random gives counter-based random numbers: each is a pure function of a key and a position, so no
// result depends on which goroutine or device draws it, or in what order.
//
// Stored runs depend on these exact bits, and GPU kernels repeat them.
package random

import "math"

// Key names one sequence of numbers. Derive keys from the seed with With and Named, never by arithmetic.
type Key uint64

const golden = 0x9e3779b97f4a7c15

// mix is SplitMix64's finaliser, a bijection in which every input bit affects every output bit.
func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// Seed is the root key of a run.
func Seed(seed int64) Key { return Key(mix(uint64(seed) + golden)) }

// With derives the key of child n, such as a pass or a sample.
func (k Key) With(n int) Key { return Key(mix(uint64(k) ^ mix(uint64(n)+golden))) }

// Named derives the key of a child with a name, such as a dataset or a layer.
func (k Key) Named(name string) Key {
	for _, b := range []byte(name) {
		k = k.With(int(b))
	}
	return k.With(-1)
}

// Uint64 is number i of the sequence.
func (k Key) Uint64(i int) uint64 { return mix(uint64(k) + (uint64(i)+1)*golden) }

// Float32 is number i of the sequence, uniform on [0, 1).
func (k Key) Float32(i int) float32 { return float32(int32(k.Uint64(i)>>40)) * 0x1p-24 }

// Float64 is number i of the sequence, uniform on [0, 1).
func (k Key) Float64(i int) float64 { return float64(int64(k.Uint64(i)>>11)) * 0x1p-53 }

// Normal is number i of the sequence, from the standard normal distribution.
func (k Key) Normal(i int) float64 {
	return math.Sqrt2 * math.Erfinv((float64(int64(k.Uint64(i)>>12))+0.5)*0x1p-51-1)
}
