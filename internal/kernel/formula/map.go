package formula

import (
	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Map plans a program.Map.
func Map(m kernel.Machine, op program.Map, in []tensor.Type, out tensor.Type) kernel.Plan {
	p := newInterpreter(m, op.Formula, newTiling(out.Shape, in), in)
	dtype, staging := out.DType, p.reserve(p.blockLen())
	return plan("formula", p.blocks, p.cost, task{p, func(c *cursor, out []byte, number int) {
		b := p.block(number)
		bytes, dst := out[b.at*dtype.Size():], c.register(staging, b.len)
		if dtype == tensor.Float32 {
			dst = tensor.View[float32](bytes)[:b.len]
		}
		if values := c.evaluate(b, dst); dtype != tensor.Float32 || &values[0] != &dst[0] {
			m.FromFloat32(bytes, values, dtype)
		}
	}})
}
