package kernels

import (
	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/program"
)

func (c Call) accumulate() Plan {
	t := c.elementwise("accumulate", sweep{count: c.In[0].size(), width: vectorWidth(c.In...)}, func(f frame, i ptx.Int) {
		f.out[0].Accumulate(i, f.in[0].Load(i))
	})
	t.traffic += bytesOf(c.Out)
	return planOf(t)
}

func (c Call) update(op program.Update) Plan {
	t := c.elementwise(op.String(), sweep{count: c.In[0].size(), width: vectorWidth(c.In[0])}, func(f frame, i ptx.Int) {
		scalar := func(n int) ptx.Float { return f.in[n].Load(f.b.Int(0)) }
		f.b.If(scalar(4).NotEqual(f.b.Float(0)), func() {
			rate, scale, decay := scalar(1), scalar(2), scalar(3)
			g, state := f.in[0].Load(i).Mul(scale), make([]ptx.Float, len(f.out))
			for n, t := range f.out {
				state[n] = t.Load(i)
			}
			state[0] = state[0].MulAdd(decay.Neg(), state[0])
			for n, x := range applyRule(op, rate, g, state[0], state[1:]) {
				f.out[n].Store(i, x)
			}
		})
	})
	t.traffic += bytesOf(c.Out)
	return planOf(t)
}

// applyRule gives the new weights, and then the new slots.
func applyRule(op program.Update, rate, g, w ptx.Float, slots []ptx.Float) []ptx.Float {
	descend := func(x, direction ptx.Float) ptx.Float { return direction.MulAdd(rate.Neg(), x) }
	average := func(old, x ptx.Float, beta float64) ptx.Float { return x.Sub(old).MulAdd(x.Const(1-beta), old) }
	switch op.Rule {
	case program.Momentum:
		v := descend(slots[0].Times(op.Beta1), g)
		return []ptx.Float{w.Add(v), v}
	case program.Nesterov:
		v := descend(slots[0].Times(op.Beta1), g)
		return []ptx.Float{w.Add(descend(v.Times(op.Beta1), g)), v}
	case program.Adam:
		m, v := average(slots[0], g, op.Beta1), average(slots[1], g.Mul(g), op.Beta2)
		return []ptx.Float{descend(w, m.Div(v.Sqrt().Plus(op.Epsilon))), m, v}
	case program.RMSProp:
		v := average(slots[0], g.Mul(g), op.Beta2)
		return []ptx.Float{descend(w, g.Div(v.Plus(op.Epsilon).Sqrt())), v}
	}
	return []ptx.Float{descend(w, g)}
}
