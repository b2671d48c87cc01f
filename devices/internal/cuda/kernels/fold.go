package kernels

import (
	"math"
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/program"
)

// fold makes a few numbers of many, through states that can be joined in any grouping.
type fold struct {
	empty   []float64 // the state of no values
	join    func(x, y []ptx.Float) []ptx.Float
	results func(state []ptx.Float) []ptx.Float
}

func (f fold) start(b *ptx.Builder) []ptx.Float {
	state := make([]ptx.Float, len(f.empty))
	for i, value := range f.empty {
		state[i] = b.Float(value)
	}
	return state
}

// joinParts joins the states that are held in count equal parts of the lanes onto another.
func (f fold) joinParts(onto, states []ptx.Float, count int) []ptx.Float {
	for part := range count {
		onto = f.join(onto, each(states, func(x ptx.Float) ptx.Float { return x.Part(part, count) }))
	}
	return onto
}

// joinNeighbours joins the states of each run of count lanes.
func (f fold) joinNeighbours(states []ptx.Float, count int) []ptx.Float {
	nth := func(n int) []ptx.Float { return each(states, func(x ptx.Float) ptx.Float { return x.Every(n, count) }) }
	total := nth(0)
	for n := 1; n < count; n++ {
		total = f.join(total, nth(n))
	}
	return total
}

func each(state []ptx.Float, f func(ptx.Float) ptx.Float) []ptx.Float {
	result := make([]ptx.Float, len(state))
	for i, x := range state {
		result[i] = f(x)
	}
	return result
}

var folds = map[program.Fold]fold{
	program.Sum:      plainFold(0, ptx.Float.Add),
	program.Largest:  plainFold(math.Inf(-1), ptx.Float.Max),
	program.Smallest: plainFold(math.Inf(1), ptx.Float.Min),
	program.ArgMax:   argMax,
}

// plainFold has its result for its state.
func plainFold(empty float64, join func(x, y ptx.Float) ptx.Float) fold {
	return fold{
		empty:   []float64{empty},
		join:    func(x, y []ptx.Float) []ptx.Float { return []ptx.Float{join(x[0], y[0])} },
		results: func(state []ptx.Float) []ptx.Float { return state },
	}
}

// argMax keeps the largest value and its first position. The empty state has position 0, which is also the result if
// no value is above -Inf.
var argMax = fold{
	empty: []float64{math.Inf(-1), 0},
	join: func(x, y []ptx.Float) []ptx.Float {
		wins := x[0].Less(y[0]).Or(x[0].Equal(y[0]).And(y[1].Less(x[1])))
		return []ptx.Float{wins.Select(y[0], x[0]), wins.Select(y[1], x[1])}
	},
	results: func(state []ptx.Float) []ptx.Float { return state[1:] },
}

// meanAndVariance keeps a count, a mean, and the sum of squared distances from that mean, and joins them by the formula
// of Chan, Golub and LeVeque. Sums of x and x² would lose the variance when the mean is large.
var meanAndVariance = fold{
	empty: []float64{0, 0, 0},
	join: func(x, y []ptx.Float) []ptx.Float {
		count, gap := x[0].Add(y[0]), y[1].Sub(x[1])
		share := y[0].Div(count.MaxNumber(count.Const(1)))
		return []ptx.Float{count, gap.MulAdd(share, x[1]), gap.Mul(x[0].Mul(share)).MulAdd(gap, x[2].Add(y[2]))}
	},
	results: func(state []ptx.Float) []ptx.Float { return []ptx.Float{state[1], state[2].Div(state[0])} },
}

// and runs two folds together. Its state and its results are f's followed by g's.
func (f fold) and(g fold) fold {
	n := len(f.empty)
	if n == 0 {
		return g
	}
	return fold{
		empty:   slices.Concat(f.empty, g.empty),
		join:    func(x, y []ptx.Float) []ptx.Float { return slices.Concat(f.join(x[:n], y[:n]), g.join(x[n:], y[n:])) },
		results: func(state []ptx.Float) []ptx.Float { return slices.Concat(f.results(state[:n]), g.results(state[n:])) },
	}
}
