package devicetest

import (
	"fmt"

	"github.com/pipe/pipe/internal/kernel/trial"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// narrowCases repeats in 16 bits each case whose op allows it, and adds stochastic rounding. Chance picks the type,
// and whether the output of a product is narrow too.
func narrowCases(float32s []opCase) []opCase {
	t, dtypes := &table{Data: trial.Data{Key: random.Seed(2)}}, []tensor.DType{tensor.Float16, tensor.BFloat16}
	for i, c := range float32s {
		dtype := dtypes[t.Key.Uint64(i)%2]
		if narrowed, ok := c.Narrowed(dtype, t.Key.Uint64(i)%3 == 0); ok {
			t.cases = append(t.cases, opCase{c.op, fmt.Sprintf("%s, %v to %v", c.name, dtype, narrowed.Out[0].DType), narrowed})
		}
	}
	for _, dtype := range dtypes {
		t.addTrial("to "+dtype.String(), t.Rounding(dtype, 5000))
	}
	return t.cases
}
