package main

import (
	"fmt"
	"slices"

	"github.com/mmcloughlin/avo/reg"
)

// neonBlock is straight-line code. Its vectors are named by avo's virtual registers: each is written once, and none
// outlives the block. So one pass can give them real registers.
type neonBlock struct {
	file  *neonFile
	names *reg.Collection
	code  []neonInstruction
}

// neonInstruction is some assembly that waits for the numbers of its vector registers.
type neonInstruction struct {
	result  reg.Register // or nil
	inputs  []reg.Register
	inPlace bool // the result's register must hold the first input beforehand
	emit    func(result int, inputs []int)
}

// block emits the code that body describes.
func (f *neonFile) block(body func(*neonBlock)) {
	b := &neonBlock{file: f, names: reg.NewCollection()}
	body(b)
	if err := b.allocate(); err != nil {
		f.fail(err)
	}
}

// define adds an instruction that has a result.
func (b *neonBlock) define(in neonInstruction) reg.VecVirtual {
	result := b.names.XMM()
	in.result = result
	b.code = append(b.code, in)
	return result
}

// general adds an instruction that uses no vectors.
func (b *neonBlock) general(format string, args ...any) {
	b.code = append(b.code, neonInstruction{emit: func(int, []int) { b.file.emit(format, args...) }})
}

// The instructions that move a whole vector, and only its first lane, to or from memory.
const moveVector, moveLane = "FMOVQ", "FMOVS"

func (b *neonBlock) load(move, from string) reg.VecVirtual {
	return b.define(neonInstruction{emit: func(result int, _ []int) { b.file.emit("%s %s, F%d", move, from, result) }})
}

func (b *neonBlock) store(move string, v reg.Register, to string) {
	emit := func(_ int, inputs []int) { b.file.emit("%s F%d, %s", move, inputs[0], to) }
	b.code = append(b.code, neonInstruction{inputs: []reg.Register{v}, emit: emit})
}

// broadcast loads a float into every lane.
func (b *neonBlock) broadcast(from string) reg.VecVirtual {
	emit := func(result int, inputs []int) { b.file.emit("VDUP V%d.S[0], V%d.S4", inputs[0], result) }
	return b.define(neonInstruction{inputs: []reg.Register{b.load(moveLane, from)}, emit: emit})
}

// allocate emits the code. A vector keeps its register until the last instruction that reads it.
func (b *neonBlock) allocate() error {
	lastRead := map[reg.Register]int{}
	for at, in := range b.code {
		for _, v := range in.inputs {
			lastRead[v] = at
		}
	}
	var holders [neonRegisters]reg.Register
	for at, in := range b.code {
		var inputs []int
		for _, v := range in.inputs {
			inputs = append(inputs, slices.Index(holders[:], v))
		}
		// A copy comes before the instruction, so it must avoid even the inputs that are read for the last time.
		copies := in.inPlace && lastRead[in.inputs[0]] > at
		result := slices.IndexFunc(holders[:], func(v reg.Register) bool {
			return v == nil || lastRead[v] < at || lastRead[v] == at && !copies
		})
		switch {
		case in.inPlace && !copies:
			result = inputs[0]
		case in.result != nil && result < 0:
			return fmt.Errorf("needs more than %d vector registers", neonRegisters)
		case copies:
			b.file.emit("VMOV V%d.B16, V%d.B16", inputs[0], result)
		}
		if in.result != nil {
			holders[result] = in.result
		}
		in.emit(result, inputs)
	}
	return nil
}
