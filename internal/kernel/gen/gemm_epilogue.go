package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// storeWithEpilogue applies the epilogue to the tile at offset, and stores it.
func (k *productKernel) storeWithEpilogue(offset operand.Mem) {
	epilogue := k.inner("Epilogue", "Epilogue")
	k.ifFlag("Accumulate", func() {
		k.eachRow(k.field("C"), offset, "added", func(row operand.Mem, v int, sum reg.Register) {
			k.VADDPS(k.source(row, v), sum, sum)
		})
	})
	epilogue.ifSlice("Bias", func() {
		row := element(k.get(epilogue.field("Bias")), k.param("col"))
		for v := range k.shape.vectors {
			bias := k.fetch(row, v)
			for _, sums := range k.sums {
				k.VADDPS(bias, sums[v], sums[v])
			}
		}
	})
	epilogue.ifFlag("ReLU", func() {
		zero := k.zero()
		for _, sums := range k.sums {
			for _, sum := range sums {
				k.applyReLU(sum, zero)
			}
		}
	})
	epilogue.ifSlice("ReLUOutput", func() {
		zero := k.zero()
		k.eachRow(epilogue.field("ReLUOutput"), offset, "masked", func(row operand.Mem, v int, sum reg.Register) {
			k.maskByReLU(sum, k.source(row, v), zero)
		})
	})
	k.eachRow(k.field("C"), offset, "stored", func(row operand.Mem, v int, sum reg.Register) {
		k.store(sum, k.columns, row.Offset(v*k.bytes()))
	})
}

const cacheLine = 64 // bytes

// prefetchOutput prefetches what storeWithEpilogue will touch, while the sums run.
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
	k.ifFlag("Prefetch", func() {
		prefetch(k.field("C"), "prefetchC")
		reluOutput := k.inner("Epilogue", "Epilogue").field("ReLUOutput")
		k.CMPQ(reluOutput, operand.U8(0))
		k.unlessEqual("prefetched", func() { prefetch(reluOutput, "prefetchReLUOutput") })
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

// applyReLU zeroes the negative lanes of v. The order of the operands keeps NaN.
func (t *target) applyReLU(v, zero reg.Register) { t.VMAXPS(v, zero, v) }

// maskByReLU zeroes the lanes of v in which by is not above 0.
func (t *target) maskByReLU(v reg.Register, by operand.Op, zero reg.Register) {
	t.keep(t.compare(zero, less, by), v, v)
}
