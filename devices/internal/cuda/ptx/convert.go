package ptx

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// smallInts holds the range of each integer type that is narrower than a register.
var smallInts = map[tensor.DType]struct{ low, high int }{
	tensor.Uint8: {0, math.MaxUint8}, tensor.Int8: {math.MinInt8, math.MaxInt8},
	tensor.Uint16: {0, math.MaxUint16}, tensor.Int16: {math.MinInt16, math.MaxInt16},
}

// decodeInt extracts element at from the words that hold it.
func (t Tensor) decodeInt(words []string, at int) string {
	size := t.dtype.Size()
	if size == 4 {
		return words[at]
	}
	instruction := "bfe.u32"
	if smallInts[t.dtype].low < 0 {
		instruction = "bfe.s32"
	}
	return t.b.compute(bits32, instruction, words[at*size/4], immediate(at*size%4*8), immediate(size*8))
}

func (t Tensor) element64(words []string, at int) string {
	return t.b.compute(bits64, "mov.b64", vector(words[2*at:][:2]))
}

// decodeFloat extracts element at from the words that hold it, as a float32.
func (t Tensor) decodeFloat(words []string, at int) string {
	switch t.dtype {
	case tensor.Float32:
		return words[at]
	case tensor.Float16, tensor.BFloat16:
		return t.b.fromHalf(t.dtype, words[at/2], at%2)
	case tensor.Float64:
		return t.b.compute(bits32, "cvt.rn.f32.f64", t.element64(words, at))
	case tensor.Int64:
		return t.b.compute(bits32, "cvt.rn.f32.s64", t.element64(words, at))
	case tensor.Uint32:
		return t.b.compute(bits32, "cvt.rn.f32.u32", words[at])
	}
	return t.b.compute(bits32, "cvt.rn.f32.s32", t.decodeInt(words, at))
}

// encodeFloats converts values to the tensor's type, and packs them into words.
func (t Tensor) encodeFloats(values []string) []string {
	b, x := t.b, Float{t.b, values}
	switch t.dtype {
	case tensor.Float32:
		return values
	case tensor.Float16, tensor.BFloat16:
		return collect((len(values)+1)/2, func(i int) string {
			return b.toHalves(t.dtype, values[2*i], values[min(2*i+1, len(values)-1)])
		})
	case tensor.Float64:
		return b.split64(b.computeLanes(bits64, "cvt.f64.f32", values))
	case tensor.Int64: // Only for this type does PTX not turn NaN into 0.
		return b.split64(b.computeLanes(bits64, "cvt.rzi.s64.f32", x.isNumber().Keep(x).lanes))
	case tensor.Uint32:
		return b.computeLanes(bits32, "cvt.rzi.u32.f32", values)
	case tensor.Bool:
		return t.packInts(x.NotEqual(x.Const(0)).SelectInt(b.Int(1), b.Int(0)).operands())
	}
	whole := b.integer("cvt.rzi.s32.f32", values)
	if limits, small := smallInts[t.dtype]; small {
		whole = whole.AtLeast(limits.low).AtMost(limits.high)
	}
	return t.packInts(whole.operands())
}

// packInts packs the low bits of each value into words.
func (t Tensor) packInts(values []string) (words []string) {
	width := 8 * t.dtype.Size()
	for together := range slices.Chunk(values, 32/width) {
		word := together[0]
		for i := 1; i < len(together); i++ {
			word = t.b.compute(bits32, "bfi.b32", together[i], word, immediate(i*width), immediate(width))
		}
		words = append(words, word)
	}
	return words
}

// split64 gives the low and the high word of each value.
func (b *Builder) split64(values []string) (words []string) {
	for _, value := range values {
		pair := []string{b.register(bits32), b.register(bits32)}
		b.emit("mov.b64", vector(pair), value)
		words = append(words, pair...)
	}
	return words
}

// HalfBits rounds x to the nearest Float16 or BFloat16, and gives its 16 bits.
func (x Float) HalfBits(dtype tensor.DType) Int {
	return Int{x.b, apply(x.lanes, func(value string) linear {
		return variable(x.b.compute(bits32, "shr.u32", x.b.toHalves(dtype, value, value), "16"), 0, math.MaxUint16)
	})}
}

// AsHalf is the Float16 or BFloat16 that has x's low 16 bits.
func (x Int) AsHalf(dtype tensor.DType) Float {
	return Float{x.b, apply(x.operands(), func(word string) string { return x.b.fromHalf(dtype, word, 0) })}
}

// fromHalf widens the low (0) or high (1) half of a word.
func (b *Builder) fromHalf(dtype tensor.DType, word string, half int) string {
	switch {
	case dtype == tensor.BFloat16 && half == 0:
		return b.compute(bits32, "shl.b32", word, "16")
	case dtype == tensor.BFloat16:
		return b.compute(bits32, "and.b32", word, "0xffff0000")
	}
	key := "halves of " + word
	if b.computed[key] == nil {
		b.computed[key] = []string{b.register(bits16), b.register(bits16)}
		b.emit("mov.b32", vector(b.computed[key]), b.inRegister(word))
	}
	return b.compute(bits32, "cvt.f32.f16", b.computed[key][half])
}

// toHalves rounds two values to the nearest, ties to even, and packs them into a word.
func (b *Builder) toHalves(dtype tensor.DType, low, high string) string {
	switch {
	case b.ampere() && dtype == tensor.BFloat16:
		return b.compute(bits32, "cvt.rn.bf16x2.f32", high, low)
	case b.ampere():
		return b.compute(bits32, "cvt.rn.f16x2.f32", high, low)
	case dtype == tensor.Float16:
		return b.compute(bits32, "mov.b32", vector(b.computeLanes(bits16, "cvt.rn.f16.f32", []string{low, high})))
	}
	const highHalves = "0x7632"
	x := Float{b, []string{low, high}}
	odd := b.integer("bfe.u32", x.Bits().operands(), []string{"16"}, []string{"1"})
	rounded := x.isNumber().SelectInt(x.Bits().Add(odd).Plus(0x7fff), b.Int(math.MaxInt32)).operands()
	return b.compute(bits32, "prmt.b32", rounded[0], rounded[1], highHalves)
}
