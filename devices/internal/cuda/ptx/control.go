package ptx

import (
	"fmt"
	"maps"
	"slices"
)

// labelPrefix starts every label. A module makes it unique to each Builder.
const labelPrefix = "$L"

func (b *Builder) label() string {
	b.labels++
	return fmt.Sprint(labelPrefix, "_", b.labels)
}

func (b *Builder) place(label string) { b.lines = append(b.lines, label+":") }

// branch adds code that a thread may skip or repeat, so that later code cannot count on what it computes.
func (b *Builder) branch(code func()) {
	outside := maps.Clone(b.computed)
	clear(b.loaded)
	code()
	b.computed = outside
	clear(b.loaded)
}

// If runs then in the threads where a condition of one lane holds. The values that then makes must stay inside it.
func (b *Builder) If(condition Bool, then func()) {
	switch condition.lanes[0] {
	case never:
	case always:
		then()
	default:
		end := b.label()
		b.emit("@!"+condition.lanes[0]+" bra", end)
		b.branch(then)
		b.place(end)
	}
}

// Range is the integers From, From+Step and so on, below To. Its ends have one lane.
type Range struct {
	From, To Int
	Step     int
	// Unroll, if above 1, has a loop take that many at a time, as lanes, until fewer are left.
	Unroll int
	// Most, if set, promises that there are no more integers than that.
	Most int
}

// For runs body for each integer of a range.
func (b *Builder) For(r Range, body func(i Int)) {
	if r.mostRounds() <= 1 {
		b.If(r.From.Less(r.To), func() { body(r.From) })
		return
	}
	b.Fold(r, nil, func(i Int, _ []Float) []Float { body(i); return nil })
}

// ForBits runs body with the positions of the bits that are set in a mask of one lane, from the lowest up, count at a
// time. The last round is filled up with 32s.
func (b *Builder) ForBits(mask Int, count int, body func(bits []Int)) {
	b.Fold(Range{From: b.Int(0), To: mask.onesCount(), Step: count}, []Float{mask.AsFloat()}, func(_ Int, state []Float) []Float {
		left := state[0].Bits()
		body(collect(count, func(int) Int {
			lowest := left.And(left.Times(-1))
			left = left.And(left.Plus(-1))
			return lowest.Plus(-1).onesCount()
		}))
		return []Float{left.AsFloat()}
	})
}

// Fold passes a state through next for each integer of a range, and gives the last state.
func (b *Builder) Fold(r Range, state []Float, next func(i Int, state []Float) []Float) []Float {
	if r.mostRounds() <= 0 {
		return state
	}
	done := b.register(bits32)
	b.emit("mov.b32", done, "0")
	if r.Unroll > 1 && r.mostRounds() >= r.Unroll {
		state = b.loop(r, done, r.Unroll, state, next)
	}
	return b.loop(r, done, 1, state, next)
}

func (r Range) mostRounds() int {
	if r.Most > 0 {
		return r.Most
	}
	first, _ := r.From.lanes[0].bounds()
	_, end := r.To.lanes[0].bounds()
	return (end - first + r.Step - 1) / r.Step
}

// loop takes count integers at a time, and counts them in the register done.
func (b *Builder) loop(r Range, done string, count int, start []Float, next func(Int, []Float) []Float) []Float {
	at := func(mostDone int) Int {
		return r.From.Add(Int{b, []linear{variable(done, 0, mostDone)}}.Times(r.Step))
	}
	first, again, end := len(b.lines), b.label(), b.label()
	state := apply(start, func(x Float) Float { return Float{b, apply(x.lanes, b.copy)} })
	var after []Float
	b.place(again)
	b.branch(func() {
		b.emit("@!"+at(r.mostRounds()).Plus((count-1)*r.Step).Less(r.To).held()+" bra", end)
		after = next(at(r.mostRounds()-count).Spread(count, r.Step), slices.Clone(state))
		b.assign(state, after)
	})
	b.emit("add.s32", done, done, immediate(count))
	b.emit("bra", again)
	b.place(end)

	// A state often starts as a constant, and gains lanes in its first round. The loop is then written again.
	if slices.EqualFunc(state, after, func(x, y Float) bool { return x.Lanes() >= y.Lanes() }) {
		return state
	}
	b.lines = b.lines[:first]
	return b.loop(r, done, count, zip(start, after, func(x, y Float) Float {
		return Float{b, zip(x.lanes, y.lanes, func(lane, _ string) string { return lane })}
	}), next)
}

func (b *Builder) copy(operand string) string {
	register := b.register(bits32)
	b.emit(move(operand), register, operand)
	return register
}

// assign sets all registers of a state at once, although a new value may be in another of them.
func (b *Builder) assign(state, values []Float) {
	var to, from []string
	for i, x := range state {
		to = append(to, x.lanes...)
		from = append(from, collect(x.Lanes(), func(lane int) string { return pick(values[i].lanes, lane, x.Lanes()) })...)
	}
	for i, operand := range from {
		if slices.Contains(to[:i], operand) {
			from[i] = b.copy(operand)
		}
	}
	for i, operand := range from {
		b.emit(move(operand), to[i], operand)
	}
}

// Barrier waits for all threads of the block, and lets each see what the others have stored.
func (b *Builder) Barrier() {
	b.emit("bar.sync", "0")
	clear(b.loaded)
}

// NextTask is a Barrier that also frees all shared memory.
func (b *Builder) NextTask() {
	b.Barrier()
	b.shared = 0
}
