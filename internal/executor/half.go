package executor

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

const (
	// pieceElements is enough for a piece to keep several threads busy, and little beside the tensors that it saves.
	pieceElements = 1 << 19
	// leastElements is where a limit on the scratch stops making pieces smaller.
	leastElements = 1 << 8
)

// widened runs a float32 kernel on 16-bit operands, by converting a piece of them at a time in the scratch.
type widened struct {
	machine machine
	pieces  []piece
	plans   []kernel.Plan // of each piece
	dtypes  []tensor.DType
	whole   []bool
	slots   []int // where each operand is converted; then where the pieces' results are added up
	rest    int   // where the kernel's own scratch starts
	inner   kernel.Call
	operand [][]byte // of the current piece, as float32

	from, to []byte // of a conversion
	widen    kernel.Body
	round    kernel.Body
	add      kernel.Body
}

func (m machine) chooseWidened(instr program.Instr, half tensor.DType) (kernel.Plan, error) {
	c := newCutter(instr)
	_, shared := c.sizes()
	elements := max(pieceElements, 4*shared) // each piece reads all the weights again
	if m.scratchLimit > 0 {
		elements = min(elements, max(m.scratchLimit/tensor.Float32.Size()/2, leastElements))
	}
	w := &widened{machine: m, pieces: c.pieces(elements), whole: c.whole, operand: make([][]byte, len(c.shapes))}
	for _, v := range slices.Concat(instr.In, instr.Out) {
		w.dtypes = append(w.dtypes, v.DType)
	}
	w.placeSlots()
	w.prepareLoops(half)
	if m.scratchLimit > 0 {
		w.machine.scratchLimit = max(m.scratchLimit-w.rest*tensor.Float32.Size(), 1)
	}
	scratchLen, err := w.planPieces()
	if err != nil {
		return kernel.Plan{}, err
	}
	return kernel.Plan{Name: fmt.Sprintf("%s from %v", w.plans[0].Name, half), ScratchLen: w.rest + scratchLen, Run: w.run}, nil
}

// planPieces gives the most scratch that the kernel of any piece needs.
func (w *widened) planPieces() (scratchLen int, err error) {
	var plan kernel.Plan
	for i, p := range w.pieces {
		if i == 0 || !p.alike(&w.pieces[i-1]) {
			operands := make([]tensor.Type, len(p.shapes))
			for j, shape := range p.shapes {
				operands[j] = tensor.Type{DType: tensor.Float32, Shape: shape}
			}
			if plan, err = w.machine.chooseKernel(p.op, operands[:len(operands)-1], operands[len(operands)-1:]); err != nil {
				return 0, err
			}
		}
		w.plans, scratchLen = append(w.plans, plan), max(scratchLen, plan.ScratchLen)
	}
	return scratchLen, nil
}

// summed reports whether the output is the sum of several pieces' results.
func (w *widened) summed() bool {
	return w.whole[len(w.whole)-1] && (len(w.pieces) > 1 || w.pieces[0].repeats > 1)
}

func (w *widened) placeSlots() {
	reserve := func(operand int, needed bool) {
		w.slots = append(w.slots, w.rest)
		for _, p := range w.pieces {
			if needed {
				w.rest = max(w.rest, w.slots[len(w.slots)-1]+kernel.Pad(p.shapes[operand].Size()))
			}
		}
	}
	for i, dtype := range w.dtypes {
		reserve(i, dtype != tensor.Float32)
	}
	reserve(len(w.dtypes)-1, w.summed())
}

// line is the unit of the loops that convert: 16-bit elements in a cache line.
const line = 32

func (w *widened) prepareLoops(half tensor.DType) {
	lines := func(data []byte, from, to int) []float32 {
		floats := tensor.View[float32](data)
		return floats[from*line : min(to*line, len(floats))]
	}
	w.widen = func(_ *kernel.Call, from, to, _ int) {
		w.machine.ToFloat32(lines(w.to, from, to), w.from[from*line*half.Size():], half)
	}
	w.round = func(_ *kernel.Call, from, to, _ int) {
		w.machine.FromFloat32(w.to[from*line*half.Size():], lines(w.from, from, to), half)
	}
	w.add = func(_ *kernel.Call, from, to, _ int) {
		total := lines(w.to, from, to)
		w.machine.Binary[program.Add](total, total, lines(w.from, from, to))
	}
}

// transfer runs one of the loops over n elements.
func (w *widened) transfer(c *kernel.Call, loop kernel.Body, to, from []byte, n int) {
	w.to, w.from = to, from
	c.For(kernel.Chunks(n, line), line, loop)
}

func (w *widened) run(c *kernel.Call) {
	for i := range w.pieces {
		for repeat := range w.pieces[i].repeats {
			w.runPiece(c, i, repeat)
		}
	}
}

func (w *widened) runPiece(c *kernel.Call, i, repeat int) {
	p, out := &w.pieces[i], len(w.dtypes)-1
	first, last := i == 0 && repeat == 0, i == len(w.pieces)-1 && repeat == p.repeats-1
	for j, data := range c.In {
		stored, floats, n := w.find(c, p, repeat, j, data)
		if w.operand[j] = floats; w.dtypes[j] != tensor.Float32 && (first || !w.whole[j]) {
			w.transfer(c, w.widen, floats, stored, n)
		}
	}
	stored, floats, n := w.find(c, p, repeat, out, c.Out[0])
	adds := w.whole[out] && !first
	if w.operand[out] = floats; adds {
		w.operand[out] = tensor.Bytes(c.Scratch[w.slots[out+1]:][:n])
	}
	w.inner.Team, w.inner.In, w.inner.Out, w.inner.Scratch = c.Team, w.operand[:out], w.operand[out:], c.Scratch[w.rest:]
	w.plans[i].Run(&w.inner)
	if adds {
		w.transfer(c, w.add, floats, w.operand[out], n)
	}
	if w.dtypes[out] != tensor.Float32 && (last || !w.whole[out]) {
		w.transfer(c, w.round, stored, floats, n)
	}
}

// find gives a piece's n elements of an operand: where they are stored, and where the kernel sees them as float32.
func (w *widened) find(c *kernel.Call, p *piece, repeat, operand int, data []byte) (stored, floats []byte, n int) {
	dtype, n := w.dtypes[operand], p.shapes[operand].Size()
	stored = data[(p.offsets[operand]+repeat*p.strides[operand])*dtype.Size():][:n*dtype.Size()]
	if dtype == tensor.Float32 {
		return stored, stored, n
	}
	return stored, tensor.Bytes(c.Scratch[w.slots[operand]:][:n]), n
}
