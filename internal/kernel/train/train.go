// Package train plans the ops that only training needs: random numbers, running totals and optimizer steps.
package train

import (
	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// line is the elements in a cache line, which is the least that two threads divide between them.
const line = 16

// Random plans a program.Random.
func Random(m kernel.Machine, op program.Random, out tensor.Shape) kernel.Plan {
	size, each := out.Size(), out.Size()/out[0]
	run := kernel.Parallel(kernel.Chunks(size, line), 2*line, func(c *kernel.Call, from, to, _ int) {
		key, place := op.Key.With(integer(c.In[0])), integer(c.In[1])
		for at, end := from*line, min(to*line, size); at < end; {
			sample := at / each
			next := min((sample+1)*each, end)
			m.Uniform(c.Output(0)[at:next], key.With(place+sample), at%each)
			at = next
		}
	})
	return kernel.Plan{Name: "splitmix", Run: run}
}

// Round plans a program.Round.
func Round(m kernel.Machine, op program.Round, out tensor.Type) kernel.Plan {
	const block = 1024
	size := out.Shape.Size()
	run := kernel.Parallel(kernel.Chunks(size, block), 4*block, func(c *kernel.Call, from, to, worker int) {
		key := op.Key.With(integer(c.In[1])).With(integer(c.In[2]))
		for at := from * block; at < min(to*block, size); at += block {
			values := c.ScratchOf(worker, block)[:min(block, size-at)]
			m.Uniform(values, key, at)
			m.RoundStochastically(values, c.Input(0)[at:], out.DType)
			m.FromFloat32(c.Out[0][at*out.DType.Size():], values, out.DType)
		}
	})
	return kernel.Plan{Name: "stochastic rounding", ScratchLen: m.Threads * block, Run: run}
}

// integer reads an Int32 scalar.
func integer(data []byte) int { return int(tensor.View[int32](data)[0]) }

// Accumulate plans a program.Accumulate.
func Accumulate() kernel.Plan {
	return kernel.Plan{Name: "add in float64", Run: func(c *kernel.Call) {
		totals := tensor.View[float64](c.Out[0])
		for i, v := range c.Input(0) {
			totals[i] += float64(v)
		}
	}}
}

// Update plans a program.Update.
func Update(m kernel.Machine, op program.Update, weights tensor.Shape) kernel.Plan {
	size := weights.Size()
	update := kernel.Parallel(kernel.Chunks(size, line), 2*line, func(c *kernel.Call, from, to, _ int) {
		apply(m.Kernels, &op, c, c.Input(0)[from*line:min(to*line, size)], from*line)
	})
	return kernel.Plan{Name: "fused update", Run: unlessSkipped(update)}
}

// apply updates the weights from an offset on by their gradient.
func apply(k *vec.Kernels, op *program.Update, c *kernel.Call, gradient []float32, offset int) {
	step := vec.Step{Rate: c.Input(1)[0], Scale: c.Input(2)[0], Decay: c.Input(3)[0]}
	state := func(i int) []float32 { return c.Output(min(i, len(c.Out)-1))[offset:][:len(gradient)] }
	k.Update(op, step, state(0), gradient, state(1), state(2))
}

func unlessSkipped(update func(*kernel.Call)) func(*kernel.Call) {
	return func(c *kernel.Call) {
		if applies := c.Input(4)[0]; applies != 0 {
			update(c)
		}
	}
}
