package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const windowParams = "count, channels, step, depth, height, width, planeStride, rowStride int, factor float32"

// windows emits code for some channels of one pooling window.
type windows struct {
	*vectorOps
	corner     reg.Register // bytes from the first window to this one
	pixelBytes reg.Register
}

// pooling emits a function that visits each window, and the pointer to its pixel of the pooled slice.
func (t *target) pooling(name, signature, pooled string, body func(w windows, pixel reg.Register)) {
	t.function(name, signature)
	w := windows{corner: t.get(operand.U32(0)), pixelBytes: t.inBytes("channels")}
	pixel, channels := t.data(pooled), t.extentOf(t.number("channels"))
	t.repeat("window", t.number("count"), func() {
		t.loopOver(channels, 2, func(c *vectorOps) {
			w.vectorOps = c
			body(w, pixel)
		})
		t.ADDQ(w.pixelBytes, pixel)
		t.advance(w.corner, t.number("step"))
	})
	t.ret()
}

// eachTap visits the window's pixels in row order, as bytes from the start of the image.
func (w windows) eachTap(visit func(offset reg.Register)) {
	plane := w.address(w.corner)
	w.times(w.number("depth"), func() {
		row := w.get(plane)
		w.times(w.number("height"), func() {
			tap := w.get(row)
			w.times(w.number("width"), func() {
				visit(tap)
				w.ADDQ(w.pixelBytes, tap)
			})
			w.advance(row, w.number("rowStride"))
		})
		w.advance(plane, w.number("planeStride"))
	})
}

// in is a tap's place in an image parameter.
func (w windows) in(image string, offset reg.Register) operand.Mem {
	return operand.Mem{Base: w.data(image), Index: offset, Scale: 1}
}

// eachValue visits the values of x in the window.
func (w windows) eachValue(visit func(value)) {
	w.eachTap(func(offset reg.Register) { visit(w.readAhead(w.in("x", offset))) })
}

// spread adds a gradient to each tap of dx, or overwrites the tap with it.
func (w windows) spread(gradient func(offset reg.Register) value) {
	w.eachTap(func(offset reg.Register) {
		v, dx := w.variable(gradient(offset)), w.in("dx", offset)
		w.CMPB(w.number("add"), operand.U8(0))
		w.unlessEqual(w.newLabel("store"), func() { w.assign(v, w.add(v, w.readAt(dx))) })
		w.prefetch(dx, 4)
		w.writeAt(dx, v)
	})
}

func emitPooling(t *target) {
	const forward, backward = "(y, x []float32, " + windowParams + ")", "(dx, dy, x []float32, " + windowParams + ", add bool)"
	t.pooling("maxPool", forward, "y", func(w windows, y reg.Register) { w.write(y, largestFold.over(w.vectorOps, w.eachValue)) })
	t.pooling("avgPool", forward, "y", func(w windows, y reg.Register) {
		w.write(y, w.mul(sumFold.over(w.vectorOps, w.eachValue), w.scalar("factor")))
	})
	t.pooling("avgPoolGrad", backward, "dy", func(w windows, dy reg.Register) {
		share := w.mul(w.read(dy), w.scalar("factor"))
		w.spread(func(reg.Register) value { return share })
	})
	t.pooling("maxPoolGrad", backward, "dy", maxPoolGrad)
}

// maxPoolGrad finds the largest value, and then gives the remaining gradient to each tap that has that value.
// The first such tap takes all of it.
func maxPoolGrad(w windows, dy reg.Register) {
	lowest := w.constant(-infinity)
	largest := fold{neutral: -infinity, combine: (*vectorOps).atLeast}.over(w.vectorOps, w.eachValue) // ignores NaN
	left := w.zeroUnless(w.test(largest, notLessEqual, w.scalar("factor")), w.read(dy))
	w.spread(func(offset reg.Register) value {
		x := w.atLeast(lowest, w.readAt(w.in("x", offset)))
		taken := w.zeroUnless(w.test(x, equal, largest), left)
		w.assign(left, w.xor(left, taken))
		return taken
	})
}
