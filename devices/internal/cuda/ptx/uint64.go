package ptx

import "fmt"

// Uint64 is an unsigned 64-bit integer in each lane. Its arithmetic wraps around.
type Uint64 struct {
	b     *Builder
	lanes []string
}

// Uint64 is a constant.
func (b *Builder) Uint64(n uint64) Uint64 {
	return Uint64{b, []string{b.compute(bits64, "mov.b64", fmt.Sprintf("0x%x", n))}}
}

// Uint64 extends x's sign to 64 bits.
func (x Int) Uint64() Uint64 {
	return Uint64{x.b, x.b.computeLanes(bits64, "cvt.s64.s32", apply(x.operands(), x.b.inRegister))}
}

// Const is a constant for the kernel that x is in.
func (x Uint64) Const(n uint64) Uint64 { return x.b.Uint64(n) }

// Add is x + y.
func (x Uint64) Add(y Uint64) Uint64 { return x.apply("add.s64", y.lanes) }

// Mul is x·y.
func (x Uint64) Mul(y Uint64) Uint64 { return x.apply("mul.lo.s64", y.lanes) }

// Xor keeps the bits in which x and y differ.
func (x Uint64) Xor(y Uint64) Uint64 { return x.apply("xor.b64", y.lanes) }

// ShiftRight is x/2ⁿ, rounded down.
func (x Uint64) ShiftRight(n int) Uint64 { return x.apply("shr.u64", []string{immediate(n)}) }

// Int is the low 32 bits.
func (x Uint64) Int() Int { return x.b.integer("cvt.u32.u64", x.lanes) }

// shift is x·2ⁿ, rounded down, for n of either sign. PTX reads a negative amount as a large one, which leaves 0.
func (x Uint64) shift(n Int) Uint64 {
	return x.apply("shl.b64", n.operands()).apply("or.b64", x.apply("shr.u64", n.Times(-1).operands()).lanes)
}

func (x Uint64) apply(instruction string, y []string) Uint64 {
	return Uint64{x.b, x.b.computeLanes(bits64, instruction, x.lanes, y)}
}
