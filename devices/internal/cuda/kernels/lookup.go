package kernels

import (
	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/program"
)

func (c Call) gather() Plan {
	entries, width, rows := c.In[0].Shape[0], c.In[0].Shape[1], c.Out[0]
	t := c.elementwise("gather", c.copying(rows.size()), func(f frame, i ptx.Int) {
		entry := f.in[1].LoadInt(i.Div(width))
		f.out[0].Store(i, f.in[0].LoadIf(entry.Within(entries), entry.Times(width).Add(i.Mod(width))))
	})
	t.traffic = c.In[1].Bytes() + 2*rows.Bytes()
	return planOf(t)
}

// scatter zeroes the table, and then adds each row to its entry. Atomics would add them in any order. Instead each entry
// belongs to one of a bounded number of owners, whatever the table's size. An owner reads through all the indices,
// and adds the rows that are its own in order. It has a warp for each stretch of columns.
func (c Call) scatter() Plan {
	const fewestWarps, mostWarps, rowsAtOnce, warpsInBlock = 128, 2048, 4, ptx.Threads / ptx.Warp
	entries, width, tokens := c.Out[0].Shape[0], c.Out[0].Shape[1], c.In[1].size()
	lanes := widthFor(width, vectorWidth(c.Out...))
	stretches := ceilDiv(width, lanes*ptx.Warp)
	warps := min(max(2*width, fewestWarps), mostWarps) // Narrow rows cannot pay for many readings of the indices.
	owners := powerOfTwo(min(entries, tokens, warps/stretches))

	add := c.task("scatter", ceilDiv(owners*stretches, warpsInBlock), func(f frame) {
		b, rows, indices, table := f.b, f.in[0], f.in[1], f.out[0]
		warp, thread := b.Block().Times(warpsInBlock).Add(b.Thread().Div(ptx.Warp)), b.Thread().Mod(ptx.Warp)
		owner, column := warp.Div(stretches), warp.Mod(stretches).Times(ptx.Warp).Add(thread).Times(lanes).Spread(lanes, 1)
		owns := func(entry ptx.Int) ptx.Bool { return entry.And(b.Int(owners - 1)).Equal(owner) }
		forWarpsThatHold(b, indices, tokens, owns, func(first ptx.Int) {
			exists := first.Add(thread).Below(tokens)
			entry := indices.LoadIntIf(exists, first.Add(thread))
			owned := exists.And(entry.Within(entries)).And(owns(entry))
			b.ForBits(owned.Ballot(), rowsAtOnce, func(bits []ptx.Int) {
				additions := make([]addition, len(bits))
				for n, bit := range bits {
					token, found := first.Add(bit), bit.Below(ptx.Warp)
					a := addition{entry: indices.LoadIntIf(found, token), mask: found.And(column.Within(width))}
					a.at, a.row = a.entry.Times(width).Add(column), rows.LoadIf(a.mask, token.Times(width).Add(column))
					additions[n] = a
				}
				addInOrder(table, additions)
			})
		})
	})
	add.traffic = c.In[1].Bytes() + 3*c.In[0].Bytes()
	zero := Call{Out: c.Out}.mapFormula(program.Map{Formula: program.Constant(0)})
	return planOf(append(zero.Tasks, add)...)
}

// forWarpsThatHold runs body with the start of each warp's width of indices that may hold a wanted one, in order.
// Few do, so the warp first skims several such widths with one wide load.
func forWarpsThatHold(b *ptx.Builder, indices ptx.Tensor, count int, wanted func(index ptx.Int) ptx.Bool, body func(first ptx.Int)) {
	const lanes = ptx.VectorBytes / 4
	b.For(ptx.Range{From: b.Int(0), To: b.Int(count), Step: lanes * ptx.Warp}, func(from ptx.Int) {
		i := from.Add(b.Thread().Mod(ptx.Warp).Times(lanes)).Spread(lanes, 1)
		none := wanted(indices.LoadIntIf(i.Within(count), i)).Any().Ballot().Equal(b.Int(0))
		to := none.SelectInt(b.Int(0), from.Plus(lanes*ptx.Warp).AtMost(count))
		b.For(ptx.Range{From: from, To: to, Step: ptx.Warp, Most: lanes}, body)
	})
}

// addition is a row that is to be added to an entry of a table, at some of its elements, where mask holds.
type addition struct {
	entry, at ptx.Int
	row       ptx.Float
	mask      ptx.Bool
}

// addInOrder loads all the entries before it stores any, so that it waits for memory only once. An entry that comes up
// again takes its sum from the earlier addition.
func addInOrder(table ptx.Tensor, additions []addition) {
	sums := make([]ptx.Float, len(additions))
	for n, a := range additions {
		sum := table.LoadIf(a.mask, a.at)
		for earlier := range n {
			sum = additions[earlier].entry.Equal(a.entry).Select(sums[earlier], sum)
		}
		sums[n] = sum.Add(a.row)
	}
	for n, a := range additions {
		table.StoreIf(a.mask, a.at, sums[n])
	}
}
