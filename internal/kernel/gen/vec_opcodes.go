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
	emit  func(c *vectorOps, args []value) value
}

func ofOne(name string, long bool, f func(*vectorOps, value) value) opcode {
	return opcode{name, 1, long, func(c *vectorOps, args []value) value { return f(c, args[0]) }}
}

func ofTwo(name string, long bool, f func(c *vectorOps, a, b value) value) opcode {
	return opcode{name, 2, long, func(c *vectorOps, args []value) value { return f(c, args[0], args[1]) }}
}

func comparison(name string, p predicate) opcode {
	return ofTwo(name, false, func(c *vectorOps, a, b value) value { return c.zeroUnless(c.test(a, p, b), c.constant(1)) })
}

var opcodes = []opcode{
	ofOne("neg", false, (*vectorOps).neg),
	ofOne("abs", false, (*vectorOps).abs),
	ofOne("floor", false, (*vectorOps).floor),
	ofOne("sqrt", false, (*vectorOps).sqrt),
	ofOne("exp", false, (*vectorOps).exp),
	ofOne("log", false, (*vectorOps).log),
	ofOne("nearCos", true, (*vectorOps).cos),
	ofOne("tanh", false, (*vectorOps).tanh),
	ofOne("sigmoid", false, (*vectorOps).sigmoid),
	ofOne("softplus", false, (*vectorOps).softplus),
	ofOne("erf", true, (*vectorOps).erf),
	ofOne("lgamma", true, (*vectorOps).lgamma),
	ofOne("digamma", true, (*vectorOps).digamma),
	ofOne("relu", false, (*vectorOps).relu),
	ofTwo("add", false, (*vectorOps).add),
	ofTwo("sub", false, (*vectorOps).sub),
	ofTwo("mul", false, (*vectorOps).mul),
	ofTwo("div", false, (*vectorOps).div),
	ofTwo("pow", true, (*vectorOps).pow),
	ofTwo("min", false, (*vectorOps).smaller),
	ofTwo("max", false, func(c *vectorOps, a, b value) value { return c.neg(c.smaller(c.neg(a), c.neg(b))) }), // larger would let -0 beat 0
	comparison("less", less),
	comparison("lessEqual", lessEqual),
	comparison("equal", equal),
	comparison("notEqual", notEqual),
	ofTwo("reluGrad", false, (*vectorOps).reluGrad),
	{"where", 3, false, func(c *vectorOps, args []value) value { return c.choose(c.is(args[0], notEqual, 0), args[1], args[2]) }},
}

func emitOpcodes(t *target) {
	for _, op := range opcodes {
		names := []string{"a", "b", "c"}[:op.arity]
		t.function(op.name, "(dst, "+strings.Join(names, ", ")+" []float32)")
		t.Attributes(0) // the frame may be too large to skip the stack check
		unroll := t.unroll(op.long)
		var readers []func(*vectorOps) value
		for _, name := range names {
			readers = append(readers, t.sliceOrScalar(name, unroll))
		}
		dst := t.data("dst")
		t.loopOver(t.extentOf(t.length("dst")), unroll, func(c *vectorOps) {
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
func (t *target) sliceOrScalar(name string, unroll int) func(*vectorOps) value {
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
	return func(c *vectorOps) value {
		index := c.get(c.index)
		c.ANDQ(moves, index)
		return c.readAhead(element(base, index))
	}
}
