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
	emit  func(c vectorMath, args []value) value
}

func ofOne(name string, long bool, f func(vectorMath, value) value) opcode {
	return opcode{name, 1, long, func(c vectorMath, args []value) value { return f(c, args[0]) }}
}

func ofTwo(name string, long bool, f func(c vectorMath, a, b value) value) opcode {
	return opcode{name, 2, long, func(c vectorMath, args []value) value { return f(c, args[0], args[1]) }}
}

func comparison(name string, p predicate) opcode {
	return ofTwo(name, false, func(c vectorMath, a, b value) value { return c.zeroUnless(c.test(a, p, b), c.constant(1)) })
}

var opcodes = []opcode{
	ofOne("neg", false, vectorMath.neg),
	ofOne("abs", false, vectorMath.abs),
	ofOne("floor", false, vectorMath.floor),
	ofOne("sqrt", false, vectorMath.sqrt),
	ofOne("exp", false, vectorMath.exp),
	ofOne("log", false, vectorMath.log),
	ofOne("nearCos", true, vectorMath.cos),
	ofOne("tanh", false, vectorMath.tanh),
	ofOne("sigmoid", false, vectorMath.sigmoid),
	ofOne("softplus", false, vectorMath.softplus),
	ofOne("erf", true, vectorMath.erf),
	ofOne("gelu", false, vectorMath.gelu),
	ofOne("geluSlope", false, vectorMath.geluSlope),
	ofOne("silu", false, vectorMath.silu),
	ofOne("siluSlope", false, vectorMath.siluSlope),
	ofOne("lgamma", true, vectorMath.lgamma),
	ofOne("digamma", true, vectorMath.digamma),
	ofOne("relu", false, vectorMath.relu),
	ofTwo("add", false, vectorMath.add),
	ofTwo("sub", false, vectorMath.sub),
	ofTwo("mul", false, vectorMath.mul),
	ofTwo("div", false, vectorMath.div),
	ofTwo("pow", true, vectorMath.pow),
	ofTwo("min", false, vectorMath.smaller),
	ofTwo("max", false, func(c vectorMath, a, b value) value { return c.neg(c.smaller(c.neg(a), c.neg(b))) }), // larger would let -0 beat 0
	comparison("less", less),
	comparison("lessEqual", lessEqual),
	comparison("equal", equal),
	comparison("notEqual", notEqual),
	ofTwo("reluGrad", false, vectorMath.reluGrad),
	{"where", 3, false, func(c vectorMath, args []value) value { return c.choose(c.is(args[0], notEqual, 0), args[1], args[2]) }},
}

// parameters names the opcode's arguments.
func (op opcode) parameters() []string { return []string{"a", "b", "c"}[:op.arity] }

func (op opcode) signature() string {
	return "(dst, " + strings.Join(op.parameters(), ", ") + " []float32)"
}

func emitOpcodes(t *target) {
	for _, op := range opcodes {
		t.function(op.name, op.signature())
		t.Attributes(0) // the frame may be too large to skip the stack check
		unroll := t.unroll(op.long)
		var readers []func(*vectorOps) value
		for _, name := range op.parameters() {
			readers = append(readers, t.sliceOrScalar(name, unroll))
		}
		dst := t.data("dst")
		t.loopOver(t.extentOf(t.length("dst")), unroll, func(c *vectorOps) {
			var args []value
			for _, read := range readers {
				args = append(args, read(c))
			}
			c.write(dst, op.emit(c.vectorMath, args))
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
