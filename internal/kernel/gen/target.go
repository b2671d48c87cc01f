package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// target emits code for one instruction set. It hides the width of vectors and the way that lanes are masked;
// all other instructions come from the Context.
type target struct {
	*build.Context
	suffix    string // ends the name of each function
	lanes     int    // float32s in a vector
	registers int    // vector registers
	tables    map[string]operand.Mem
	source    bytes.Buffer // Go that follows the declarations
	labels    int          // how many newLabel has made
}

const (
	avx2Suffix    = "AVX2"
	avx2Registers = 16
)

func targets(ctx *build.Context) []*target {
	tables := map[string]operand.Mem{}
	return []*target{
		{Context: ctx, suffix: avx2Suffix, lanes: 8, registers: avx2Registers, tables: tables},
		{Context: ctx, suffix: "AVX512", lanes: 16, registers: 32, tables: tables},
	}
}

func (t *target) avx512() bool { return t.lanes == 16 }

// bytes is the size of a vector.
func (t *target) bytes() int { return 4 * t.lanes }

// function starts a function whose name is name followed by the suffix, with a signature such as "(x *float32)".
func (t *target) function(name, signature string, doc ...string) {
	t.Function(name + t.suffix)
	t.Attributes(attr.NOSPLIT)
	t.SignatureExpr("func" + signature)
	t.Pragma("noescape")
	t.Doc(doc...)
}

// ret returns from a function that used vectors.
func (t *target) ret() {
	t.VZEROUPPER()
	t.RET()
}

// param loads an integer or pointer parameter into a new register.
func (t *target) param(name string) reg.Register { return t.Load(t.Param(name), t.GP64()) }

// argument is the place of a parameter on the stack, which the function may overwrite.
func (t *target) argument(c gotypes.Component) operand.Mem {
	resolved, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return resolved.Addr
}

// newLabel makes a name unique.
func (t *target) newLabel(name string) string {
	t.labels++
	return fmt.Sprint(name, t.labels)
}

// vector is a new virtual register of the full width.
func (t *target) vector() reg.VecVirtual {
	if t.avx512() {
		return t.ZMM()
	}
	return t.YMM()
}

// zero is a new vector of zeros.
func (t *target) zero() reg.VecVirtual {
	v := t.vector()
	t.VXORPS(v, v, v)
	return v
}

// table is read-only data of 32-bit words, which is emitted once in a file.
func (t *target) table(name string, words ...uint32) operand.Mem {
	if _, emitted := t.tables[name]; !emitted {
		t.tables[name] = t.StaticGlobal(name)
		t.DataAttributes(attr.RODATA | attr.NOPTR)
		for _, word := range words {
			t.AppendDatum(operand.U32(word))
		}
	}
	return t.tables[name]
}

// mask selects lanes: it is an opmask with AVX-512, and a vector of all-ones lanes with AVX2.
// Where a nil mask is allowed, it selects every lane.
type mask = reg.Register

// firstLanes is the mask of the first n lanes, for a 64-bit register n from 0 to t.lanes.
func (t *target) firstLanes(n reg.Register) mask {
	bits := t.GP64()
	if t.avx512() {
		k := t.K()
		t.MOVQ(operand.I32(-1), bits)
		t.BZHIQ(n, bits, bits)
		t.KMOVW(bits.As32(), k)
		return k
	}
	const on = 0xffffffff
	m, back := t.vector(), t.GP64()
	t.LEAQ(t.table("firstLanes", on, on, on, on, on, on, on, on, 0, 0, 0, 0, 0, 0, 0, 0), bits)
	t.MOVQ(n, back)
	t.NEGQ(back)
	t.VMOVUPS(operand.Mem{Base: bits, Index: back, Scale: 4, Disp: t.bytes()}, m)
	return m
}

// load reads the lanes in m, which may be nil, and zeroes the others without touching their memory.
func (t *target) load(from operand.Mem, m mask, to reg.Register) {
	switch {
	case m == nil:
		t.VMOVUPS(from, to)
	case t.avx512():
		t.VMOVUPS_Z(from, m, to)
	default:
		t.VMASKMOVPS(from, m, to)
	}
}

// store writes the lanes in m, which may be nil.
func (t *target) store(from reg.Register, m mask, to operand.Mem) {
	switch {
	case m == nil:
		t.VMOVUPS(from, to)
	case t.avx512():
		t.VMOVUPS(from, m, to)
	default:
		t.VMASKMOVPS(from, m, to)
	}
}

// predicate is a comparison of floats. All but notEqual, notLessEqual and unordered are false if either side is NaN.
type predicate uint8

const (
	equal        predicate = 0x00
	unordered    predicate = 0x03
	notEqual     predicate = 0x04
	notLessEqual predicate = 0x16
	less         predicate = 0x11
	lessEqual    predicate = 0x12
	greaterEqual predicate = 0x1d
	greater      predicate = 0x1e
)

// compare is the mask of the lanes in which "a p b" holds. b may be in memory.
func (t *target) compare(a reg.Register, p predicate, b operand.Op) mask {
	var m mask = t.vector()
	if t.avx512() {
		m = t.K()
	}
	t.VCMPPS(operand.U8(p), b, a, m)
	return m
}

// keep copies the lanes of from that are in m, and zeroes the others.
func (t *target) keep(m mask, from operand.Op, to reg.Register) {
	if t.avx512() {
		t.VMOVUPS_Z(from, m, to)
	} else {
		t.VANDPS(from, m, to)
	}
}

// blend takes the lanes in m from yes, which may be in memory, and the others from no.
func (t *target) blend(m mask, yes operand.Op, no, to reg.Register) {
	if t.avx512() {
		t.VBLENDMPS(yes, no, m, to)
	} else {
		t.VBLENDVPS(m, yes, no, to)
	}
}

// checkRegisters refuses AVX2 code that ran out of registers: avo would hand it those that only AVX-512 has.
func checkRegisters(file *ir.File) error {
	for _, fn := range file.Functions() {
		if !strings.HasSuffix(fn.Name, avx2Suffix) {
			continue
		}
		for _, instr := range fn.Instructions() {
			for _, r := range instr.Registers() {
				if r.Kind() == reg.KindVector && r.ID().Index() >= avx2Registers {
					return fmt.Errorf("%s needs more than %d vector registers", fn.Name, avx2Registers)
				}
			}
		}
		if isa := strings.Join(fn.ISA, " "); strings.Contains(isa, "AVX512") {
			return fmt.Errorf("%s uses %s", fn.Name, isa)
		}
	}
	return nil
}

// dropSelfMoves removes the copies whose two sides were given the same vector register.
func dropSelfMoves(file *ir.File) {
	for _, fn := range file.Functions() {
		fn.Nodes = slices.DeleteFunc(fn.Nodes, func(node ir.Node) bool {
			instr, ok := node.(*ir.Instruction)
			return ok && instr.Opcode == "VMOVAPS" && len(instr.Operands) == 2 && instr.Operands[0].Asm() == instr.Operands[1].Asm()
		})
	}
}
