package kernels

import (
	"math"
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

func (c Call) reduce(op program.Reduce) Plan {
	r := reduction{name: describe(op.Parts[0].Fold.String(), op.Parts[0].Formula), in: c.In}
	r.outer, r.folded, r.inner = op.Split()
	for n, part := range op.Parts {
		if part.Fold == program.Keep {
			r.kept = append(r.kept, c.Out[n])
		} else {
			r.results, r.fold = append(r.results, c.Out[n]), r.fold.and(folds[part.Fold])
		}
	}
	r.states = func(f frame, i ptx.Int) (states []ptx.Float) {
		inputs, kept := loadBroadcast(f.b, f.in, c.In, i, op.Shape), f.out
		for _, part := range op.Parts {
			switch x := evaluate(f.b, part.Formula, inputs); part.Fold {
			case program.Keep:
				kept[0].Store(i, x)
				kept = kept[1:]
			case program.ArgMax:
				states = append(states, x.MaxNumber(x.Const(math.Inf(-1))), i.Div(r.inner).Mod(r.folded).Float())
			default:
				states = append(states, x)
			}
		}
		return states
	}
	return r.plan(c)
}

func (c Call) moments(op program.Moments) Plan {
	x := c.In[0].Shape
	return reduction{
		name: "moments", in: c.In, results: c.Out, fold: meanAndVariance,
		outer: x[:op.From].Size(), folded: x[op.From:op.To].Size(), inner: x[op.To:].Size(),
		states: func(f frame, i ptx.Int) []ptx.Float { return []ptx.Float{f.b.Float(1), f.in[0].Load(i), f.b.Float(0)} },
	}.plan(c)
}

// reduction folds the middle axis of [outer, folded, inner].
type reduction struct {
	name                 string
	outer, folded, inner int
	fold                 fold
	in, kept, results    []Operand
	// states gives the fold's state for each element alone, and stores what is kept, in the frame's first outputs.
	states func(f frame, i ptx.Int) []ptx.Float
}

func (r reduction) size() int { return r.outer * r.folded * r.inner }

// mostStateLanes keeps a thread's states in registers, and a block's in shared memory.
const mostStateLanes = 32

// width is the number of neighbouring elements that a thread would best take together.
func (r reduction) width() int {
	width := max(streaming(r.size(), r.in, r.kept).width, 4)
	for width > 1 && width*len(r.fold.empty) > mostStateLanes {
		width /= 2
	}
	return width
}

// mostPartialsForOneBlock is how many partial results one block joins alone. It reads them from the cache, and small
// tasks can then follow it in the same launch.
const mostPartialsForOneBlock = 1 << 16

// plan cuts a long axis into chunks, so as to fill the card. A second task then joins the chunks' states.
func (r reduction) plan(c Call) Plan {
	if r.inner == 1 && r.folded <= shortRow {
		return planOf(r.shortRows())
	}
	results := func(_ frame, _ ptx.Int, state []ptx.Float) []ptx.Float { return r.fold.results(state) }
	l, states := r.layOut(2*smallTask), len(r.fold.empty)
	l.cut(c.partsThatFit(l.wantedChunks(), states*tensor.Align(c.scratch(0, r.outer, r.inner).Bytes())))
	if l.chunks == 1 {
		return planOf(r.task(l, r.results, results))
	}

	join := r
	join.name, join.folded, join.in, join.kept = r.name+"_join", l.chunks, nil, nil
	join.states = func(f frame, i ptx.Int) (states []ptx.Float) {
		for _, partial := range f.in {
			states = append(states, partial.Load(i))
		}
		return states
	}
	var bytes int
	for range states {
		join.in = append(join.in, c.scratch(bytes, r.outer, l.chunks, r.inner))
		bytes += tensor.Align(join.in[0].Bytes())
	}
	unchanged := func(_ frame, _ ptx.Int, state []ptx.Float) []ptx.Float { return state }
	return Plan{[]Task{r.task(l, join.in, unchanged), join.task(join.layOut(mostPartialsForOneBlock), r.results, results)}, bytes}
}

// shortRow is the longest last axis that one thread holds whole.
const shortRow = 8

// shortRowSweep goes through rows, as many at a time as fill accesses of a given width.
func shortRowSweep(rows, length, width int) sweep {
	return sweep{count: rows, width: width / widthFor(length, width), cost: length}
}

func (r reduction) shortRows() Task {
	c := Call{In: r.in, Out: slices.Concat(r.kept, r.results)}
	s := shortRowSweep(r.outer, r.folded, min(r.width(), 8))
	if !slices.ContainsFunc(slices.Concat(r.in, r.kept), func(x Operand) bool { return x.size() == r.size() }) {
		s.width = vectorWidth(r.results...) // The rows are not in memory, as with labels that become one-hot.
	}
	return c.elementwise(r.name, s, func(f frame, row ptx.Int) {
		states := r.states(f, row.Times(r.folded).Spread(r.folded, 1))
		for n, result := range r.fold.results(r.fold.joinNeighbours(states, r.folded)) {
			f.out[len(r.kept)+n].Store(row, result)
		}
	})
}

// task folds each chunk, and stores what finish makes of its state in tensors [outer, chunks, inner].
func (r reduction) task(l layout, to []Operand, finish func(f frame, i ptx.Int, state []ptx.Float) []ptx.Float) Task {
	unroll := stepsAtOnce
	if streaming(r.size(), r.in, r.kept).vectors < 2 {
		unroll /= 2 // there are several loads at each step, or many lanes
	}
	return Call{In: r.in, Out: slices.Concat(r.kept, to)}.task(r.name, l.grid().Size(), func(f frame) {
		s, lanes := l.shareOf(f.b), l.width/l.packed
		states := func(i ptx.Int) []ptx.Float { return r.states(f, i) }
		s.fold(r.fold, unroll, states, s.active.And(f.b.Rank(s.team).Below(1)), func(state []ptx.Float) {
			at := ravel([]ptx.Int{s.outer, s.chunk, s.column}, tensor.Shape{l.outer, l.chunks, l.columns})
			i := at.Times(lanes).Spread(lanes, 1)
			for n, x := range finish(f, i, state) {
				f.out[len(r.kept)+n].Store(i, x)
			}
		})
	})
}
