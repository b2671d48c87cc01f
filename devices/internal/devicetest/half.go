package devicetest

import (
	"fmt"

	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// halfCases repeats in 16 bits each case whose op allows it, and adds stochastic rounding. Chance picks the type,
// and whether the output of a product has 16 bits too.
func halfCases(float32s []opCase) []opCase {
	t, dtypes := &table{Data: optest.Data{Key: random.Seed(2)}}, []tensor.DType{tensor.Float16, tensor.BFloat16}
	for i, c := range float32s {
		dtype := dtypes[t.Key.Uint64(i)%2]
		if half, ok := c.InHalf(dtype, t.Key.Uint64(i)%3 == 0); ok {
			t.cases = append(t.cases, opCase{c.op, fmt.Sprintf("%s, %v to %v", c.name, dtype, half.Out[0].DType), half})
		}
	}
	for _, dtype := range dtypes {
		t.conversionsOnTheWay(dtype)
		t.addTrial("to "+dtype.String(), t.Rounding(dtype, 5000))
	}
	return t.cases
}

// conversionsOnTheWay are moves that change the type too, as those do that prepare a weight or an image for cuDNN.
func (t *table) conversionsOnTheWay(dtype tensor.DType) {
	add := func(op program.Op, x tensor.Tensor, to tensor.DType, shape ...int) {
		t.addTrial(fmt.Sprintf("%v to %v", x.DType, to), optest.Trial{Op: op, In: []tensor.Tensor{x}, Out: optest.Blank(to, shape...)})
	}
	add(program.Permute{Axes: []int{3, 0, 1, 2}}, t.Signed(3, 3, 16, 72), dtype, 72, 3, 3, 16)
	add(program.Permute{Axes: []int{1, 2, 3, 0}}, t.Signed(72, 3, 3, 16).As(dtype), tensor.Float32, 3, 3, 16, 72)
	add(program.Slice{Start: make([]int, 4)}, t.Signed(2, 8, 12, 3), dtype, 2, 8, 12, 8)
	add(program.Slice{Start: make([]int, 4)}, t.Signed(7, 7, 8, 16).As(dtype), tensor.Float32, 7, 7, 3, 16)
}
