package program

import (
	"cmp"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// block is a stretch of the arena that is in use from one instruction to another. It holds one buffer, or a chain
// of them of which each is computed in place from the one before.
type block struct {
	buffers      []*Buffer
	size, offset int
	first, last  int
}

// planMemory gives each temporary an offset, so that none that are live together overlap.
func planMemory(p *Program, _ Options) {
	blocks := p.blocks()
	// No one order packs every program best, and trying a few is cheap.
	orders := []func(a, b *block) int{
		func(a, b *block) int { return cmp.Compare(b.size, a.size) },
		func(a, b *block) int { return cmp.Compare(b.last-b.first, a.last-a.first) },
		func(a, b *block) int { return cmp.Compare(b.size*(b.last-b.first), a.size*(a.last-a.first)) },
	}
	p.ArenaBytes = math.MaxInt
	live := p.LiveBytes()
	for _, order := range orders {
		slices.SortStableFunc(blocks, order)
		for range promotions {
			if bytes := place(blocks); bytes < p.ArenaBytes {
				p.adopt(blocks, bytes)
			}
			if p.ArenaBytes <= live+live/100 {
				return
			}
			promoteHighest(blocks)
		}
	}
}

// promotions is how often an order is tried, each time with the block that reached highest placed first.
const promotions = 4

func promoteHighest(blocks []*block) {
	highest := slices.MaxFunc(blocks, func(a, b *block) int { return cmp.Compare(a.offset+a.size, b.offset+b.size) })
	copy(blocks[1:], blocks[:slices.Index(blocks, highest)])
	blocks[0] = highest
}

func (p *Program) adopt(blocks []*block, bytes int) {
	p.ArenaBytes = bytes
	for _, block := range blocks {
		for _, b := range block.buffers {
			b.Offset = block.offset
		}
	}
}

// LiveBytes is the largest sum of temporaries that are needed at once: no arena can be smaller.
func (p *Program) LiveBytes() (most int) {
	change := make([]int, len(p.Instrs)+2)
	for _, block := range p.blocks() {
		change[block.first] += block.size
		change[block.last+1] -= block.size
	}
	live := 0
	for _, bytes := range change {
		live += bytes
		most = max(most, live)
	}
	return most
}

func (p *Program) blocks() []*block {
	lastRead := map[*Buffer]int{}
	for i, instr := range p.Instrs {
		for _, v := range instr.In {
			lastRead[v.Buffer] = i
		}
	}
	for _, v := range p.Outputs {
		lastRead[v.Buffer] = len(p.Instrs)
	}

	var blocks []*block
	home := map[*Buffer]*block{}
	for i, instr := range p.Instrs {
		if !instr.temporary() {
			continue
		}
		out := instr.Out[0].Buffer
		reused := slices.IndexFunc(instr.In, func(v Value) bool {
			return v.Region == Arena && lastRead[v.Buffer] == i && instr.canOverwrite(v.Buffer)
		})
		if reused >= 0 {
			home[out] = home[instr.In[reused].Buffer]
		} else {
			home[out] = &block{size: tensor.Align(out.Bytes()), first: i}
			blocks = append(blocks, home[out])
		}
		home[out].buffers = append(home[out].buffers, out)
		home[out].last = max(i, lastRead[out])
	}
	return blocks
}

// canOverwrite reports whether the instruction may store its result in b, one of its inputs.
func (in *Instr) canOverwrite(b *Buffer) bool {
	_, elementwise := in.Op.(Map)
	return elementwise && !slices.ContainsFunc(in.In, func(v Value) bool {
		return v.Buffer == b && !v.Type().Equal(in.Out[0].Type())
	})
}

// place puts each block in turn at the lowest offset that is free throughout its life, and gives the bytes used.
func place(blocks []*block) (bytes int) {
	var placed []*block // by offset
	for _, b := range blocks {
		b.offset = 0
		for _, other := range placed {
			if other.first <= b.last && b.first <= other.last && other.offset < b.offset+b.size {
				b.offset = max(b.offset, other.offset+other.size)
			}
		}
		at, _ := slices.BinarySearchFunc(placed, b, func(a, b *block) int { return cmp.Compare(a.offset, b.offset) })
		placed = slices.Insert(placed, at, b)
		bytes = max(bytes, b.offset+b.size)
	}
	return bytes
}
