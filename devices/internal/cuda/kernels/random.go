package kernels

import (
	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
)

// These repeat package random, bit for bit.
const golden = 0x9e3779b97f4a7c15

func mix(z ptx.Uint64) ptx.Uint64 {
	z = z.Xor(z.ShiftRight(30)).Mul(z.Const(0xbf58476d1ce4e5b9))
	z = z.Xor(z.ShiftRight(27)).Mul(z.Const(0x94d049bb133111eb))
	return z.Xor(z.ShiftRight(31))
}

// child is key.With(n).
func child(key, n ptx.Uint64) ptx.Uint64 { return mix(key.Xor(mix(n.Add(n.Const(golden))))) }

// uniform is key.Float32(i).
func uniform(key ptx.Uint64, i ptx.Int) ptx.Float {
	return mix(key.Add(i.Plus(1).Uint64().Mul(key.Const(golden)))).ShiftRight(40).Int().Float().Times(0x1p-24)
}

// stepAndPlace gives key.With(step), and place, from the last two inputs.
func stepAndPlace(f frame, key random.Key) (stepKey, place ptx.Uint64) {
	scalars := f.in[len(f.in)-2:]
	return child(f.b.Uint64(uint64(key)), scalars[0].LoadInt(f.b.Int(0)).Uint64()), scalars[1].LoadInt(f.b.Int(0)).Uint64()
}

func (c Call) random(op program.Random) Plan {
	y := c.Out[0]
	each := y.Shape[1:].Size()
	return planOf(c.elementwise("random", streaming(y.size(), nil, c.Out), func(f frame, i ptx.Int) {
		key, place := stepAndPlace(f, op.Key)
		f.out[0].Store(i, uniform(child(key, place.Add(i.Div(each).Uint64())), i.Mod(each)))
	}))
}

// round relies on both 16-bit types counting their values from zero outwards.
func (c Call) round(op program.Round) Plan {
	dtype := c.Out[0].DType
	return planOf(c.elementwise("round", streaming(c.Out[0].size(), c.In, c.Out), func(f frame, i ptx.Int) {
		x := f.in[0].Load(i)
		size, bits := x.Abs(), x.Abs().HalfBits(dtype)
		nearest := bits.AsHalf(dtype)
		bits = size.Less(nearest).SelectInt(bits.Plus(-1), bits)
		inner, outer := bits.AsHalf(dtype), bits.Plus(1).AsHalf(dtype)

		// Neither side is rounded: the gap is a power of two, and scaling keeps the product from being subnormal.
		scale := size.Below(1).Select(x.Const(0x1p24), x.Const(1))
		grows := uniform(child(stepAndPlace(f, op.Key)), i).Mul(outer.Sub(inner).Mul(scale)).Less(size.Sub(inner).Mul(scale))
		f.out[0].Store(i, size.Finite().And(outer.Finite()).Select(grows.Select(outer, inner), nearest).WithSignOf(x))
	}))
}

// Noise fills y from [-1, 1).
func Noise(y Operand, key random.Key) Task {
	c := Call{Out: []Operand{y}}
	return c.elementwise("noise", sweep{count: y.size(), width: vectorWidth(y)}, func(f frame, i ptx.Int) {
		f.out[0].Store(i, uniform(f.b.Uint64(uint64(key)), i).Times(2).Plus(-1))
	})
}
