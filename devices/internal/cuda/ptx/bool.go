package ptx

import "slices"

// Bool is a truth value in each lane.
type Bool struct {
	b     *Builder
	lanes []string // predicate registers, always or never
}

// Lanes that are known when the kernel is written, and so cost no instruction.
const (
	always = "always"
	never  = "never"
)

func truth(value bool) string {
	if value {
		return always
	}
	return never
}

// Bool is a constant.
func (b *Builder) Bool(value bool) Bool { return Bool{b, []string{truth(value)}} }

// Never reports whether p is known, as the kernel is written, to be false in every lane.
func (p Bool) Never() bool {
	return !slices.ContainsFunc(p.lanes, func(lane string) bool { return lane != never })
}

// And is true where both are.
func (p Bool) And(q Bool) Bool { return p.combine(q, "and.pred", always, never) }

// Or is true where either is.
func (p Bool) Or(q Bool) Bool { return p.combine(q, "or.pred", never, always) }

// Any has one lane, which holds if any lane of p does.
func (p Bool) Any() Bool {
	result := p.b.Bool(false)
	for _, lane := range p.lanes {
		result = result.Or(Bool{p.b, []string{lane}})
	}
	return result
}

func (p Bool) combine(q Bool, instruction, neutral, decisive string) Bool {
	return Bool{p.b, zip(p.lanes, q.lanes, func(l, r string) string {
		switch {
		case l == neutral || r == decisive:
			return r
		case r == neutral || l == decisive:
			return l
		}
		return p.b.compute(predicate, instruction, l, r)
	})}
}

// Select is yes where p holds, and no elsewhere. It keeps their bits.
func (p Bool) Select(yes, no Float) Float {
	count := max(len(p.lanes), len(yes.lanes), len(no.lanes))
	return Float{p.b, collect(count, func(lane int) string {
		condition, l, r := pick(p.lanes, lane, count), pick(yes.lanes, lane, count), pick(no.lanes, lane, count)
		switch {
		case condition == always || l == r:
			return l
		case condition == never:
			return r
		}
		return p.b.compute(bits32, "selp.f32", l, r, condition)
	})}
}

// SelectInt is Select for integers.
func (p Bool) SelectInt(yes, no Int) Int { return p.Select(yes.AsFloat(), no.AsFloat()).Bits() }

// Keep is x where p holds, and 0 elsewhere.
func (p Bool) Keep(x Float) Float { return p.Select(x, p.b.Float(0)) }

// held gives p's one lane in a register.
func (p Bool) held() string {
	switch p.lanes[0] {
	case always:
		return p.b.compute(predicate, "setp.eq.s32", "0", "0")
	case never:
		return p.b.compute(predicate, "setp.ne.s32", "0", "0")
	}
	return p.lanes[0]
}
