package kernels

import (
	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/program"
)

// logSoftmax subtracts each row's largest value first, so that exp cannot overflow.
func (c Call) logSoftmax() Plan {
	columns := c.In[0].Shape.Last()
	rows, largest, sum := c.In[0].size()/columns, folds[program.Largest], folds[program.Sum]
	if columns <= shortRow {
		return planOf(c.elementwise("log_softmax", shortRowSweep(rows, columns, vectorWidth(c.In...)), func(f frame, row ptx.Int) {
			i := row.Times(columns).Spread(columns, 1)
			x := f.in[0].Load(i)
			x = x.Sub(largest.joinNeighbours([]ptx.Float{x}, columns)[0])
			f.out[0].Store(i, x.Sub(sum.joinNeighbours([]ptx.Float{x.Exp()}, columns)[0].Log()))
		}))
	}

	// A team of threads reads a long row three times, the last two from the cache.
	l := reduction{outer: rows, folded: columns, inner: 1, fold: sum, in: c.In}.layOut(smallTask)
	return planOf(c.task("log_softmax", l.grid().Size(), func(f frame) {
		s, x, everyone := l.shareOf(f.b), f.in[0], f.b.Bool(true)
		values := func(i ptx.Int) []ptx.Float { return []ptx.Float{x.Load(i)} }
		s.fold(largest, stepsAtOnce, values, everyone, func(top []ptx.Float) {
			powers := func(i ptx.Int) []ptx.Float { return []ptx.Float{x.Load(i).Sub(top[0]).Exp()} }
			s.fold(sum, 1, powers, everyone, func(total []ptx.Float) {
				logarithm := total[0].Log()
				f.b.For(s.steps(stepsAtOnce), func(step ptx.Int) {
					i := s.elements(step)
					f.out[0].Store(i, x.Load(i).Sub(top[0]).Sub(logarithm))
				})
			})
		})
	}))
}
