package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// isEffect reports whether an instruction changes State. Any other only makes temporaries.
func isEffect(instr program.Instr) bool { return instr.Out[0].Region != program.Arena }

func holds(values []program.Value, b *program.Buffer) bool {
	return slices.ContainsFunc(values, func(v program.Value) bool { return v.Buffer == b })
}

// overlap reports whether two lists have a buffer in common.
func overlap(a, b []program.Value) bool {
	return slices.ContainsFunc(a, func(v program.Value) bool { return holds(b, v.Buffer) })
}

// twin is a new temporary of v's shape.
func twin(v program.Value, dtype tensor.DType) program.Value {
	return program.Temporary(tensor.Type{DType: dtype, Shape: v.Shape})
}

// convert is the instruction that copies a value into another type.
func convert(to, from program.Value, origin program.Origin) program.Instr {
	return program.Instr{Op: program.Map{Formula: program.Identity()}, In: []program.Value{from}, Out: []program.Value{to}, Origin: origin}
}

// renaming maps buffers to those that replace them.
type renaming map[*program.Buffer]*program.Buffer

func (r renaming) apply(values []program.Value) {
	for i, v := range values {
		if b, ok := r[v.Buffer]; ok {
			values[i].Buffer = b
		}
	}
}

// dataflow knows which instructions write and read each buffer. It stays true while a pass changes instructions through
// replace and remove, which keep every position as it is.
type dataflow struct {
	program     *program.Program
	writer      map[*program.Buffer]int   // of each temporary
	readers     map[*program.Buffer][]int // in order
	firstEffect int
}

func newDataflow(p *program.Program) *dataflow {
	d := &dataflow{p, make(map[*program.Buffer]int, len(p.Instrs)), make(map[*program.Buffer][]int, len(p.Instrs)), len(p.Instrs)}
	for i, instr := range p.Instrs {
		if d.replace(i, instr); isEffect(instr) {
			d.firstEffect = min(d.firstEffect, i)
		}
	}
	return d
}

func (d *dataflow) replace(i int, instr program.Instr) {
	for _, v := range d.program.Instrs[i].In {
		if at, found := slices.BinarySearch(d.readers[v.Buffer], i); found {
			d.readers[v.Buffer] = slices.Delete(d.readers[v.Buffer], at, at+1)
		}
	}
	d.program.Instrs[i] = instr
	for _, v := range instr.In {
		if at, found := slices.BinarySearch(d.readers[v.Buffer], i); !found {
			d.readers[v.Buffer] = slices.Insert(d.readers[v.Buffer], at, i)
		}
	}
	for _, v := range instr.Out {
		if v.Region == program.Arena {
			d.writer[v.Buffer] = i
		}
	}
}

// remove leaves a dead instruction at position i, which reads nothing, for dropDead to take away.
func (d *dataflow) remove(i int) {
	unread := program.Temporary(tensor.Type{DType: tensor.Float32})
	d.replace(i, program.Instr{Op: program.Map{Formula: program.Constant(0)}, Out: []program.Value{unread}})
}

// readersOf gives the positions of the instructions that read v.
func (d *dataflow) readersOf(v program.Value) []int { return slices.Clone(d.readers[v.Buffer]) }

// private reports whether v is a temporary that the host does not read.
func (d *dataflow) private(v program.Value) bool {
	return v.Region == program.Arena && !holds(d.program.Outputs, v.Buffer)
}

// canSink reports whether instruction i would give the same result, on the same device, at the later position j.
func (d *dataflow) canSink(i, j int) bool {
	moved := d.program.Instrs[i]
	if len(moved.In) > 0 && moved.Stage != d.program.Instrs[j].Stage {
		return false
	}
	effects := d.program.Instrs[min(max(i+1, d.firstEffect), j):j]
	return !slices.ContainsFunc(effects, func(effect program.Instr) bool { return overlap(moved.In, effect.Out) })
}

// canJoin reports whether the temporaries that instr makes could be made by instruction i instead: in the same stage
// and direction, with every input ready by then.
func (d *dataflow) canJoin(instr program.Instr, i int) bool {
	host := d.program.Instrs[i]
	if isEffect(instr) || isEffect(host) || instr.Stage != host.Stage || instr.Backward != host.Backward {
		return false
	}
	return !slices.ContainsFunc(instr.In, func(v program.Value) bool { return v.Region == program.Arena && d.writer[v.Buffer] >= i })
}
