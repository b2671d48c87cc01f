package passes

import (
	"cmp"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// block is a stretch of the arena that is in use from one instruction to another. It holds one buffer, or a chain
// of them of which each is computed in place from the one before.
type block struct {
	buffers      []*program.Buffer
	size, offset int
	first, last  int
}

// planMemory gives each temporary an offset, so that none that are live together overlap.
func planMemory(p *program.Program, _ Options) {
	blocks := blocksOf(p)
	// No one order packs every program best, and trying a few is cheap.
	orders := []func(a, b *block) int{
		func(a, b *block) int { return cmp.Compare(b.size, a.size) },
		func(a, b *block) int { return cmp.Compare(b.last-b.first, a.last-a.first) },
		func(a, b *block) int { return cmp.Compare(b.size*(b.last-b.first), a.size*(a.last-a.first)) },
	}
	p.ArenaBytes = math.MaxInt
	live, work := mostLive(blocks, len(p.Instrs)), 0
	for _, order := range orders {
		slices.SortStableFunc(blocks, order)
		for range promotions {
			if bytes := place(blocks); bytes < p.ArenaBytes {
				adopt(p, blocks, bytes)
			}
			if work += len(blocks) * len(blocks); p.ArenaBytes <= live+live/100 || work > mostWork {
				return
			}
			promoteHighest(blocks)
		}
	}
}

// mostWork ends the tries early for a program of thousands of layers. One try compares each block with each other.
const mostWork = 1 << 27

// promotions is how often an order is tried, each time with the block that reached highest placed first.
const promotions = 4

func promoteHighest(blocks []*block) {
	highest := slices.MaxFunc(blocks, func(a, b *block) int { return cmp.Compare(a.offset+a.size, b.offset+b.size) })
	copy(blocks[1:], blocks[:slices.Index(blocks, highest)])
	blocks[0] = highest
}

func adopt(p *program.Program, blocks []*block, bytes int) {
	p.ArenaBytes = bytes
	for _, block := range blocks {
		for _, b := range block.buffers {
			b.Offset = block.offset
		}
	}
}

// LiveBytes is the largest sum of temporaries that are needed at once: no arena can be smaller.
func LiveBytes(p *program.Program) int { return mostLive(blocksOf(p), len(p.Instrs)) }

func mostLive(blocks []*block, instrs int) (most int) {
	change := make([]int, instrs+2)
	for _, block := range blocks {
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

func blocksOf(p *program.Program) []*block {
	lastRead := p.LastReads()
	var blocks []*block
	home := map[*program.Buffer]*block{}
	for i, instr := range p.Instrs {
		reused := slices.IndexFunc(instr.In, func(v program.Value) bool {
			return v.Region == program.Arena && lastRead[v.Buffer] == i && instr.CanOverwrite(v.Buffer)
		})
		for _, out := range instr.Out {
			if out.Region != program.Arena {
				continue
			}
			b := &block{size: tensor.Align(out.Bytes()), first: i}
			if reused >= 0 {
				b = home[instr.In[reused].Buffer]
			} else {
				blocks = append(blocks, b)
			}
			home[out.Buffer], b.buffers, b.last = b, append(b.buffers, out.Buffer), max(i, lastRead[out.Buffer])
		}
	}
	return blocks
}

// place puts each block in turn at the lowest offset that is free throughout its life, and gives the bytes used.
func place(blocks []*block) (bytes int) {
	type extent struct{ offset, end, first, last int }
	placed := make([]extent, 0, len(blocks)) // by offset
	for _, b := range blocks {
		b.offset = 0
		for _, other := range placed {
			if other.offset >= b.offset+b.size {
				break
			}
			if other.first <= b.last && b.first <= other.last {
				b.offset = max(b.offset, other.end)
			}
		}
		at, _ := slices.BinarySearchFunc(placed, b.offset, func(e extent, offset int) int { return cmp.Compare(e.offset, offset) })
		placed = slices.Insert(placed, at, extent{b.offset, b.offset + b.size, b.first, b.last})
		bytes = max(bytes, b.offset+b.size)
	}
	return bytes
}
