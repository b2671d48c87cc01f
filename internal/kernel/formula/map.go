package formula

import (
	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Map plans a program.Map.
func Map(m kernel.Machine, op program.Map, in []tensor.Type, out tensor.Type) kernel.Plan {
	p := newInterpreter(m.Kernels, op.Formula, newTiling(out.Shape, in), in)
	staging := p.reserve(p.blockLen())
	run := kernel.Parallel(p.blocks, p.cost, func(call *kernel.Call, from, to, worker int) {
		var c cursor
		c.start(p, call, worker)
		for number := from; number < to; number++ {
			b := p.block(number)
			bytes, dst := call.Out[0][b.at*out.DType.Size():], c.register(staging, b.len)
			if out.DType == tensor.Float32 {
				dst = tensor.View[float32](bytes)[:b.len]
			}
			if values := c.evaluate(b, dst); out.DType != tensor.Float32 || &values[0] != &dst[0] {
				m.Narrow(bytes, values, out.DType)
			}
		}
	})
	return kernel.Plan{Name: "formula", ScratchLen: m.Threads * p.scratchLen, Run: run}
}
