package main

import (
	"strings"

	"github.com/mmcloughlin/avo/operand"
)

// opcode is a routine for each element. Long ones need many registers, so fewer vectors fit side by side.
type opcode struct {
	name  string
	arity int
	long  bool
	emit  func(c *calc, args []value) value
}

func ofOne(name string, long bool, f func(*calc, value) value) opcode {
	return opcode{name, 1, long, func(c *calc, args []value) value { return f(c, args[0]) }}
}

func ofTwo(name string, long bool, f func(c *calc, a, b value) value) opcode {
	return opcode{name, 2, long, func(c *calc, args []value) value { return f(c, args[0], args[1]) }}
}

func comparison(name string, p predicate) opcode {
	return ofTwo(name, false, func(c *calc, a, b value) value { return c.only(c.test(a, p, b), c.constant(1)) })
}

var opcodes = []opcode{
	ofOne("neg", false, (*calc).neg),
	ofOne("abs", false, (*calc).abs),
	ofOne("floor", false, (*calc).floor),
	ofOne("sqrt", false, (*calc).sqrt),
	ofOne("exp", false, (*calc).exp),
	ofOne("log", false, (*calc).log),
	ofOne("nearCos", true, (*calc).cos),
	ofOne("tanh", false, (*calc).tanh),
	ofOne("sigmoid", false, (*calc).sigmoid),
	ofOne("softplus", false, (*calc).softplus),
	ofOne("erf", true, (*calc).erf),
	ofOne("lgamma", true, (*calc).lgamma),
	ofOne("digamma", true, (*calc).digamma),
	ofOne("relu", false, (*calc).relu),
	ofTwo("add", false, (*calc).add),
	ofTwo("sub", false, (*calc).sub),
	ofTwo("mul", false, (*calc).mul),
	ofTwo("div", false, (*calc).div),
	ofTwo("pow", true, (*calc).pow),
	ofTwo("min", false, (*calc).smaller),
	ofTwo("max", false, func(c *calc, a, b value) value { return c.neg(c.smaller(c.neg(a), c.neg(b))) }), // larger would let -0 beat 0
	comparison("less", less),
	comparison("lessEqual", lessEqual),
	comparison("equal", equal),
	comparison("notEqual", notEqual),
	ofTwo("gate", false, (*calc).gated),
	{"where", 3, false, func(c *calc, args []value) value { return c.choose(c.is(args[0], notEqual, 0), args[1], args[2]) }},
}

func emitOpcodes(t *target) {
	for _, op := range opcodes {
		names := []string{"a", "b", "c"}[:op.arity]
		t.function(op.name, "(dst, "+strings.Join(names, ", ")+" []float32)")
		t.Attributes(0) // the frame may be too large to skip the stack check
		unroll := t.unroll(op.long)
		var readers []func(*calc) value
		for _, name := range names {
			readers = append(readers, t.sliceOrScalar(name, unroll))
		}
		dst := t.data("dst")
		t.sweep(t.extentOf(t.length("dst")), unroll, func(c *calc) {
			var args []value
			for _, read := range readers {
				args = append(args, read(c))
			}
			c.write(dst, op.emit(c, args))
		})
		t.ret()
	}
}

// unroll is the number of vectors that the registers hold side by side.
func (t *target) unroll(long bool) int {
	if long {
		return t.registers / 16
	}
	return t.registers / 8
}

// sliceOrScalar reads a slice parameter. If it is shorter than dst, its first element is spread over a few
// vectors on the stack, which are read at every step.
func (t *target) sliceOrScalar(name string, unroll int) func(*calc) value {
	base, moves, done := t.data(name), t.get(operand.I32(-1)), t.newLabel("slice")
	t.CMPQ(t.get(t.length(name)), t.length("dst"))
	t.JGE(operand.LabelRef(done))
	scalar := t.vector()
	t.VBROADCASTSS(operand.Mem{Base: base}, scalar)
	t.LEAQ(t.AllocLocal((unroll+1)*t.bytes()).Offset(t.bytes()-1), base)
	t.ANDQ(operand.I32(-t.bytes()), base)
	for i := range unroll {
		t.VMOVAPS(scalar, operand.Mem{Base: base, Disp: i * t.bytes()})
	}
	t.XORQ(moves, moves)
	t.Label(done)
	return func(c *calc) value {
		index := c.get(c.index)
		c.ANDQ(moves, index)
		return c.readAhead(element(base, index))
	}
}
