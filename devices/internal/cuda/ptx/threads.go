package ptx

import "github.com/pipe/pipe/internal/tensor"

const wholeWarp = "0xffffffff"

// Ballot has bit i set if p, which has one lane, holds in thread i of the warp. The whole warp must reach it.
func (p Bool) Ballot() Int {
	votes := p.b.register(bits32)
	p.b.emit("vote.sync.ballot.b32", votes, p.held(), wholeWarp)
	return Int{p.b, []linear{unknown(votes)}}
}

// exchange gives x as it is in the thread of the warp whose index differs in one bit.
func (x Float) exchange(bit int) Float {
	return Float{x.b, apply(x.lanes, func(operand string) string {
		theirs := x.b.register(bits32)
		x.b.emit("shfl.sync.bfly.b32", theirs, x.b.inRegister(operand), immediate(bit), immediate(Warp-1), wholeWarp)
		return theirs
	})}
}

// Team cuts a block into teams of Size threads whose indices are Stride apart. Both are powers of two.
type Team struct{ Size, Stride int }

// Rank is the thread's place in its team.
func (b *Builder) Rank(t Team) Int { return b.thread.Div(t.Stride).Mod(t.Size) }

// FoldTeam joins the states of each team's threads in a fixed order, and runs use on the result in the threads that
// want it. The whole block must reach it.
func (b *Builder) FoldTeam(t Team, state []Float, join func(x, y []Float) []Float, wanted Bool, use func([]Float)) {
	inWarp := Team{min(t.Size, max(Warp/t.Stride, 1)), t.Stride}
	for bit := t.Stride; bit < inWarp.Size*t.Stride; bit *= 2 {
		state = join(state, apply(state, func(x Float) Float { return x.exchange(bit) }))
	}
	warps := t.Size / inWarp.Size
	if warps == 1 {
		b.If(wanted, func() { use(state) })
		return
	}

	// Each warp leaves its share in shared memory, as [team/Stride, warp, team%Stride, lane].
	arrays := apply(state, func(x Float) Tensor { return b.Shared(tensor.Float32, Threads/inWarp.Size*x.Lanes()) })
	slot := func(warp Int, x Float) Int {
		share := b.thread.Div(t.Size * t.Stride).Times(warps).Add(warp).Times(t.Stride).Add(b.thread.Mod(t.Stride))
		return share.Times(x.Lanes()).Spread(x.Lanes(), 1)
	}
	read := func(warp int) []Float {
		return zip(arrays, state, func(array Tensor, x Float) Float { return array.Load(slot(b.Int(warp), x)) })
	}
	b.If(b.Rank(inWarp).Below(1), func() {
		for i, x := range state {
			arrays[i].Store(slot(b.Rank(t).Div(inWarp.Size), x), x)
		}
	})
	b.Barrier()
	b.If(wanted, func() {
		total := read(0)
		for warp := 1; warp < warps; warp++ {
			total = join(total, read(warp))
		}
		use(total)
	})
}
