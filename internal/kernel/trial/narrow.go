package trial

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Narrowed is t with its operands in a 16-bit type, if its op allows that. A product's output stays Float32 if wide.
func (t Trial) Narrowed(dtype tensor.DType, wide bool) (narrowed Trial, ok bool) {
	var epilogue program.Epilogue
	switch op := t.Op.(type) {
	case program.MatMul:
		epilogue = op.Epilogue
	case program.Conv:
		epilogue = op.Epilogue
	case program.ConvInputGrad:
		epilogue = op.Epilogue
	case program.ConvKernelGrad:
	case program.Pool, program.MaxPoolGrad, program.AvgPoolGrad, program.Resize, program.ResizeGrad,
		program.Slice, program.Concat, program.Transpose:
		wide = false
	default:
		return t, false
	}
	t.In = slices.Clone(t.In)
	for i, x := range t.In {
		if i != 2 || !epilogue.Bias {
			t.In[i] = x.As(dtype)
		}
	}
	if wide {
		return t, true
	}
	t.Out = Blank(dtype, t.Out[0].Shape...)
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
