package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// finish applies the epilogue to the tile at offset, and stores it.
func (k *productKernel) finish(offset operand.Mem) {
	finish := k.inner("Finish", "Finish")
	k.ifFlag("Add", func() {
		k.eachRow(k.field("C"), offset, "added", func(row operand.Mem, v int, sum reg.Register) {
			k.VADDPS(k.source(row, v), sum, sum)
		})
	})
	finish.ifSlice("Bias", func() {
		row := element(k.get(finish.field("Bias")), k.param("col"))
		for v := range k.shape.vectors {
			bias := k.fetch(row, v)
			for _, sums := range k.sums {
				k.VADDPS(bias, sums[v], sums[v])
			}
		}
	})
	finish.ifFlag("ReLU", func() {
		zero := k.zero()
		for _, sums := range k.sums {
			for _, sum := range sums {
				k.rectify(sum, zero)
			}
		}
	})
	finish.ifSlice("Gate", func() {
		zero := k.zero()
		k.eachRow(finish.field("Gate"), offset, "gated", func(row operand.Mem, v int, sum reg.Register) {
			k.gate(sum, k.source(row, v), zero)
		})
	})
	k.eachRow(k.field("C"), offset, "stored", func(row operand.Mem, v int, sum reg.Register) {
		k.store(sum, k.columns, row.Offset(v*k.bytes()))
	})
}

const cacheLine = 64 // bytes

// prefetchOutput draws in what finish will touch, while the sums run.
func (k *productKernel) prefetchOutput(offset operand.Mem) {
	prefetch := func(slice operand.Mem, label string) {
		row := k.get(slice)
		k.advance(row, offset)
		k.repeat(label, k.get(k.height), func() {
			for at := 0; at < k.shape.vectors*k.bytes(); at += cacheLine {
				k.PREFETCHT0(operand.Mem{Base: row, Disp: at})
			}
			k.advance(row, k.rowAxis("C"))
		})
	}
	k.ifFlag("Cold", func() {
		prefetch(k.field("C"), "prefetchC")
		gate := k.inner("Finish", "Finish").field("Gate")
		k.CMPQ(gate, operand.U8(0))
		k.unlessEqual("prefetched", func() { prefetch(gate, "prefetchGate") })
	})
}

// eachRow visits the sums in the tile's height, each with its row in a slice that is laid out as C is.
func (k *productKernel) eachRow(slice, offset operand.Mem, end string, visit func(row operand.Mem, v int, sum reg.Register)) {
	pointer, stride := k.get(slice), k.get(k.rowAxis("C"))
	k.advance(pointer, offset)
	for row, sums := range k.sums {
		if row > 0 {
			k.CMPQ(k.height, operand.U8(row))
			k.JE(operand.LabelRef(end))
			k.LEAQ(element(pointer, stride), pointer)
		}
		for v, sum := range sums {
			visit(operand.Mem{Base: pointer}, v, sum)
		}
	}
	k.Label(end)
}

// rectify zeroes the negative lanes of v. The order of the operands keeps NaN.
func (t *target) rectify(v, zero reg.Register) { t.VMAXPS(v, zero, v) }

// gate zeroes the lanes of v in which by is not above 0.
func (t *target) gate(v reg.Register, by operand.Op, zero reg.Register) {
	t.keep(t.compare(zero, less, by), v, v)
}
