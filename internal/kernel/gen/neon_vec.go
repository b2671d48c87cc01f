package main

import (
	"fmt"
	"slices"
)

// The vectors side by side in the widest step of a loop. Long formulas need more registers for each.
const neonUnroll, neonLongUnroll = 4, 2

func emitOpcodesNEON(f *neonFile) {
	for _, op := range opcodes {
		unroll := neonUnroll
		if op.long {
			unroll = neonLongUnroll
		}
		f.function(op.name, op.signature(), op.arity*unroll*neonBytes, func() {
			loop := f.newLoop(unroll, append([]string{"dst"}, op.parameters()...)...)
			for _, name := range op.parameters() {
				loop.allowScalar(name)
			}
			loop.emit(func(c neonStep) {
				var args []value
				for _, name := range op.parameters() {
					args = append(args, c.read(name))
				}
				c.write("dst", op.emit(c.vectorMath, args))
			})
		})
	}
}

func emitSoftmaxNEON(f *neonFile) {
	f.function("expRow", "(x []float32, shift float32)", 0, func() {
		f.newLoop(neonUnroll, "x").emit(func(c neonStep) { c.write("x", c.flushedExp(c.sub(c.read("x"), c.scalar("shift")))) })
	})
}

func emitTrainingNEON(f *neonFile) {
	for _, r := range rules {
		f.function(r.name, ruleSignature, 0, func() {
			f.withoutDenormals(func() {
				f.newLoop(neonLongUnroll, ruleSlices...).emit(func(c neonStep) { r.update(ruleOps{c.vectorMath, c.scalar, c.read, c.write}) })
			})
		})
	}
}

// withoutDenormals is as on x86. Body must leave R11 alone.
func (f *neonFile) withoutDenormals(body func()) {
	const flushToZero = 1 << 24
	f.emit("MRS FPCR, R11")
	f.emit("ORR $%#x, R11, %s", flushToZero, neonScratch)
	f.emit("MSR %s, FPCR", neonScratch)
	body()
	f.emit("MSR R11, FPCR")
}

// neonLoop walks along up to five slice parameters, for the length of the first.
type neonLoop struct {
	file    *neonFile
	unroll  int
	slices  []string // their pointers are in R0 and up
	scalars []string // those that may be scalars; R5 and up have all bits set for those that are not
}

func (f *neonFile) newLoop(unroll int, names ...string) *neonLoop {
	l := &neonLoop{file: f, unroll: unroll, slices: names}
	f.emit("MOVD %s, %s", f.length(names[0]), neonCount)
	for _, name := range names {
		f.emit("MOVD %s, %s", f.data(name), l.pointer(name))
	}
	return l
}

func (l *neonLoop) pointer(name string) string { return fmt.Sprint("R", slices.Index(l.slices, name)) }
func (l *neonLoop) moves(name string) string   { return fmt.Sprint("R", 5+slices.Index(l.scalars, name)) }

// allowScalar lets a slice be shorter than the loop. Its first element is then spread over a step's vectors in the
// frame, and its pointer stays there.
func (l *neonLoop) allowScalar(name string) {
	l.scalars = append(l.scalars, name)
	f, pointer, done := l.file, l.pointer(name), name+"Ready"
	f.emit("MOVD $-1, %s", l.moves(name))
	f.emit("MOVD %s, %s", f.length(name), neonScratch)
	f.emit("CMP %s, %s", neonCount, neonScratch)
	f.emit("BGE %s", done)
	f.block(func(b *neonBlock) {
		scalar := b.broadcast("(" + pointer + ")")
		b.general("MOVD $spread-%d(SP), %s", len(l.scalars)*l.unroll*neonBytes, pointer)
		for i := range l.unroll {
			b.store(moveVector, scalar, vectorAt(pointer, i))
		}
	})
	f.emit("MOVD ZR, %s", l.moves(name))
	f.label(done)
}

func vectorAt(pointer string, i int) string { return fmt.Sprintf("%d(%s)", i*neonBytes, pointer) }

// emit runs body on several vectors at a time, then on one, and then on single elements, since NEON has no masked
// loads. An element goes through the same arithmetic in all three.
func (l *neonLoop) emit(body func(neonStep)) {
	l.sweep(l.unroll*neonLanes, moveVector, body)
	l.sweep(neonLanes, moveVector, body)
	l.sweep(1, moveLane, body)
}

// sweep takes steps of so many elements, while that many are left.
func (l *neonLoop) sweep(elements int, move string, body func(neonStep)) {
	f, again, done := l.file, fmt.Sprint("sweep", elements), fmt.Sprint("swept", elements)
	f.emit("CMP $%d, %s", elements, neonCount)
	f.emit("BLT %s", done)
	f.label(again)
	f.block(func(b *neonBlock) {
		width := max(elements/neonLanes, 1)
		body(neonStep{vectorMath{neonBackend{b, width}}, l, b, width, move})
	})
	for _, name := range l.slices {
		step := fmt.Sprint("$", 4*elements)
		if slices.Contains(l.scalars, name) {
			f.emit("AND %s, %s, %s", step, l.moves(name), neonScratch)
			step = neonScratch
		}
		f.emit("ADD %s, %s", step, l.pointer(name))
	}
	f.emit("SUB $%d, %s", elements, neonCount)
	f.emit("CMP $%d, %s", elements, neonCount)
	f.emit("BGE %s", again)
	f.label(done)
}

// neonStep emits one step of a neonLoop.
type neonStep struct {
	vectorMath
	loop  *neonLoop
	block *neonBlock
	width int
	move  string // moveVector or moveLane
}

// read gives the current elements of a slice parameter.
func (c neonStep) read(name string) value {
	v := make(value, c.width)
	for i := range v {
		v[i] = c.block.load(c.move, vectorAt(c.loop.pointer(name), i))
	}
	return v
}

// write sets the current elements of a slice parameter.
func (c neonStep) write(name string, v value) {
	for i := range v {
		c.block.store(c.move, v[i], vectorAt(c.loop.pointer(name), i))
	}
}

// scalar is a float32 parameter, in every lane.
func (c neonStep) scalar(name string) value {
	return slices.Repeat(value{c.block.broadcast(c.loop.file.number(name))}, c.width)
}
