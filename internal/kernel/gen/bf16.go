package main

import (
	"encoding/binary"
	"fmt"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The tile of package bf16.
const bf16TileRows, bf16TileVectors = 6, 4

func emitBF16(t *target) {
	if !t.avx512() {
		return
	}
	for vectors := 1; vectors <= bf16TileVectors; vectors++ {
		emitBF16Multiply(t, vectors)
	}
	emitBF16CopyRows(t)
	emitBF16Interleave(t)
}

// emitBF16Multiply names its vector registers, because avo cannot allocate those of an instruction that it does not know.
func emitBF16Multiply(t *target, vectors int) {
	name := fmt.Sprint("multiply", vectors)
	t.function(name, "(sums []float32, a, b []uint16, tiles, pairs, sumStride, rowStep, pairStep int)",
		fmt.Sprintf("%s%s is multiplyGo for %d columns.", name, t.suffix, vectors*t.lanes))
	sums, strip, sumStride := t.sliceStart("sums"), t.sliceStart("a"), t.param("sumStride")
	rowStep, pairStep := t.param("rowStep"), t.param("pairStep")
	t.ADDQ(rowStep, rowStep) // in bytes
	sum := func(row, v int) reg.Register { return zmm(row*vectors + v) }
	column := func(v int) reg.Register { return zmm(bf16TileRows*vectors + v) }
	pair := zmm((bf16TileRows + 1) * vectors)

	t.repeat("tile", t.param("tiles"), func() {
		for i := range bf16TileRows * vectors {
			t.VPXORD(zmm(i), zmm(i), zmm(i))
		}
		var rows []operand.Mem
		for len(rows) < bf16TileRows { // One pointer reaches three rows.
			a := t.get(strip)
			rows = append(rows, operand.Mem{Base: a}, operand.Mem{Base: a, Index: rowStep, Scale: 1}, bfloat16At(a, rowStep))
			t.LEAQ(bfloat16At(a, rowStep), strip)
			t.ADDQ(rowStep, strip)
		}
		b := t.sliceStart("b")
		t.repeat("pair", t.param("pairs"), func() {
			for v := range vectors {
				t.VMOVUPS(operand.Mem{Base: b, Disp: v * t.bytes()}, column(v))
			}
			for row, a := range rows {
				t.VBROADCASTSS(a, pair)
				for v := range vectors {
					t.dotBF16(column(v), pair, sum(row, v))
				}
			}
			for row := 0; row < bf16TileRows; row += 3 {
				t.LEAQ(bfloat16At(rows[row].Base, pairStep), rows[row].Base)
			}
			t.ADDQ(operand.U32(bf16TileVectors*t.bytes()), b)
		})
		for row := range bf16TileRows {
			for v := range vectors {
				at := operand.Mem{Base: sums, Disp: v * t.bytes()}
				t.VADDPS(at, sum(row, v), sum(row, v))
				t.VMOVUPS(sum(row, v), at)
			}
			t.LEAQ(element(sums, sumStride), sums)
		}
	})
	t.ret()
}

// dotBF16 emits VDPBF16PS, which neither avo nor Go's assembler knows: EVEX.512.F3.0F38.W0 52 /r.
func (t *target) dotBF16(b, a, sum reg.Register) {
	rm, v, r := byte(b.ID().Index()), byte(a.ID().Index()), byte(sum.ID().Index())
	inverted := func(n byte, bit int) byte { return ^n >> bit & 1 }
	code := []byte{
		0x62,
		inverted(r, 3)<<7 | inverted(rm, 4)<<6 | inverted(rm, 3)<<5 | inverted(r, 4)<<4 | 0b0010, // R, X, B, R', map 0F38
		(^v&0xf)<<3 | 0b110,         // W0, vvvv, prefix F3
		0b10<<5 | inverted(v, 4)<<3, // 512 bits, V', no mask
		0x52,
		0b11<<6 | (r&7)<<3 | rm&7,
	}
	t.Commentf("VDPBF16PS %s, %s, %s", b.Asm(), a.Asm(), sum.Asm())
	t.Instruction(&ir.Instruction{Opcode: "LONG", Operands: []operand.Op{operand.U32(binary.LittleEndian.Uint32(code))}})
	t.Instruction(&ir.Instruction{Opcode: "WORD", Operands: []operand.Op{operand.U16(binary.LittleEndian.Uint16(code[4:]))}})
}

const bf16RowsSignature = "(dst, src []uint16, rows, width, dstStride, srcStride int)"

func emitBF16CopyRows(t *target) {
	const prefetchedRow = 8 // The hardware prefetcher misses short rows that lie far apart.
	t.function("copyRows", bf16RowsSignature, "copyRows"+t.suffix+" is copyRowsGo.")
	dst, src, dstStride, srcStride := t.sliceStart("dst"), t.sliceStart("src"), t.param("dstStride"), t.param("srcStride")

	// The last vector of a row starts at last, and has from 1 to 32 elements.
	last, left, bits, tail := t.param("width"), t.param("width"), t.get(operand.I32(-1)), t.K()
	t.DECQ(last)
	t.ANDQ(operand.I8(-2*t.lanes), last)
	t.SUBQ(last, left)
	t.BZHIQ(left, bits, bits)
	t.KMOVD(bits.As32(), tail)

	t.repeat("row", t.param("rows"), func() {
		col, ahead, v := t.get(operand.U32(0)), t.GP64(), t.vector()
		t.IMUL3Q(operand.U8(2*prefetchedRow), srcStride, ahead)
		t.ADDQ(src, ahead)
		t.Label("vector")
		t.PREFETCHT0(bfloat16At(ahead, col))
		t.CMPQ(col, last)
		t.unlessEqual("last", func() {
			t.VMOVUPS(bfloat16At(src, col), v)
			t.VMOVUPS(v, bfloat16At(dst, col))
			t.ADDQ(operand.U8(2*t.lanes), col)
			t.JMP(operand.LabelRef("vector"))
		})
		t.VMOVDQU16_Z(bfloat16At(src, col), tail, v)
		t.VMOVDQU16(v, tail, bfloat16At(dst, col))
		t.LEAQ(bfloat16At(src, srcStride), src)
		t.LEAQ(bfloat16At(dst, dstStride), dst)
	})
	t.ret()
}

func emitBF16Interleave(t *target) {
	t.function("interleave", bf16RowsSignature, "interleave"+t.suffix+" is interleaveGo.")
	dst, even, dstStride, srcStride := t.sliceStart("dst"), t.sliceStart("src"), t.param("dstStride"), t.param("srcStride")
	width := t.param("width")
	t.repeat("row", t.param("rows"), func() {
		col, odd, low, high := t.get(operand.U32(0)), t.GP64(), t.vector(), t.vector()
		t.LEAQ(bfloat16At(even, srcStride), odd)
		t.Label("vector")
		t.VPMOVZXWD(bfloat16At(even, col), low)
		t.VPMOVZXWD(bfloat16At(odd, col), high)
		t.VPSLLD(operand.U8(16), high, high)
		t.VPORD(high, low, low)
		t.VMOVUPS(low, element(dst, col))
		t.ADDQ(operand.U8(t.lanes), col)
		t.CMPQ(col, width)
		t.JLT(operand.LabelRef("vector"))
		t.LEAQ(bfloat16At(odd, srcStride), even)
		t.LEAQ(bfloat16At(dst, dstStride), dst)
	})
	t.ret()
}

// sliceStart loads the pointer of a slice parameter into a new register.
func (t *target) sliceStart(name string) reg.Register { return t.Load(t.Param(name).Base(), t.GP64()) }

// bfloat16At is the 16-bit element at base[index].
func bfloat16At(base, index reg.Register) operand.Mem {
	return operand.Mem{Base: base, Index: index, Scale: 2}
}

// zmm is the physical register Zi.
func zmm(i int) reg.Register { return reg.Vector.Lookup(reg.Index(i), reg.S512) }
