package optest

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// InHalf is t with its operands in a 16-bit type, if its op is a product or a move. A bias stays Float32, and so does a
// product's result if wide.
func (t Trial) InHalf(dtype tensor.DType, wide bool) (half Trial, ok bool) {
	precision := t.Op.Precision()
	if precision != program.Product && precision != program.Move {
		return t, false
	}
	wide = wide && precision == program.Product
	t.In = slices.Clone(t.In)
	for i, x := range t.In {
		if bias := precision == program.Product && i >= 2 && len(x.Shape) == 1; !bias && x.DType == tensor.Float32 && !program.FixedInput(t.Op, i) {
			t.In[i] = x.As(dtype)
		}
	}
	if wide {
		return t, true
	}
	t.Out = slices.Clone(t.Out)
	for i, y := range t.Out {
		if y.DType == tensor.Float32 && !program.FixedResult(t.Op, i) {
			t.Out[i] = Blank(dtype, y.Shape...)[0]
		}
	}
	if t.Limit > 0 { // A sum that is nearly a tie may round either way.
		t.Tolerance = Tolerance{Limit: map[tensor.DType]float64{tensor.Float16: 0x1p-10, tensor.BFloat16: 0x1p-7}[dtype], Floor: 1}
	}
	return t, true
}

// Rounding is a trial of a program.Round of about n values, of every size that matters to either type.
func (d *Data) Rounding(dtype tensor.DType, n int) Trial {
	values := append(Special(), 65504, 65505, -65519, 65520, 0x1.fep127, 0x1.fe1p127, -0x1.ffp127, 0x1p-14, 0x1p-24, -0x1p-26)
	for _, size := range []float32{1e-7, 1e-4, 1, 7e4} {
		values = append(values, d.Uniform(-size, size, n/4).Float32s()...)
	}
	in := []tensor.Tensor{tensor.Of(values, len(values)), d.Whole(0, 1e6).As(tensor.Int32), d.Whole(0, 99).As(tensor.Int32)}
	return Trial{Op: program.Round{Key: d.Key}, In: in, Out: Blank(dtype, len(values))}
}
