package kernels

import (
	"github.com/pipe/pipe/devices/internal/cuda/kernels/params"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
)

func (c Call) random(op program.Random) Plan {
	y := c.Out[0]
	return planOf(launch("random_uniform", blocksFor(y.size()), params.Random{
		Y: y.tensor(), Step: params.Ints(c.In[0].Address), Place: params.Ints(c.In[1].Address),
		Key: uint64(op.Key), Each: params.By(y.Shape[1:].Size()), Count: int32(y.size()),
	}))
}

func (c Call) round(op program.Round) Plan {
	x := c.In[0]
	return planOf(launch("round_at_random", blocksFor(x.size()), params.Round{
		X: x.tensor(), Y: c.Out[0].tensor(), Step: params.Ints(c.In[1].Address), Place: params.Ints(c.In[2].Address),
		Key: uint64(op.Key), Count: int32(x.size()),
	}))
}

// Noise fills y from [-1, 1).
func Noise(y Operand, key random.Key) Launch {
	return launch("noise", blocksFor(y.size()), params.Noise{Y: y.tensor(), Key: uint64(key), Count: int32(y.size())})
}

func (c Call) accumulate() Plan {
	x := c.In[0]
	return planOf(launch("accumulate", blocksFor(x.size()), params.Accumulate{
		X: x.floats(), Totals: params.Doubles(c.Out[0].Address), Count: int32(x.size()),
	}))
}

func (c Call) update(op program.Update) Plan {
	p := params.Update{
		Gradient: c.In[0].floats(), Rate: c.In[1].floats(), Scale: c.In[2].floats(), Decay: c.In[3].floats(), Apply: c.In[4].floats(),
		Weights: c.Out[0].floats(), Count: int32(c.Out[0].size()), Rule: op.Rule,
		Beta1: float32(op.Beta1), Rest1: float32(1 - op.Beta1), Rest2: float32(1 - op.Beta2), Epsilon: float32(op.Epsilon),
	}
	for i, slot := range c.Out[1:] {
		p.Slots[i] = slot.floats()
	}
	return planOf(launch("update", blocksFor(int(p.Count)), p))
}
