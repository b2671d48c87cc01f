package program

// Target is what the passes know of the back end that will run a program. The zero Target takes every instruction, as
// package reference does.
type Target struct {
	// Supports reports whether the back end takes an instruction as it stands. Fusing makes no other instructions, and a
	// Composite op that is not supported is decomposed. It is asked before activations are given 16-bit types,
	// except that a Composite product already shows them.
	Supports func(*Instr) bool
	// MemoryBound says that elementwise work costs only the bytes that it moves, as on a GPU. Cheap values are then
	// computed again rather than read, and a weight is converted to 16 bits once in a step.
	MemoryBound bool
	// Activations says that GELU, SiLU and their slopes have routines of their own. Otherwise they are decomposed.
	Activations bool
	// ConvLibrary gives convolutions the form that cuDNN takes: FiltersFirst, and every operand in the factors' type.
	// Attention's results get that type too.
	ConvLibrary bool
	// MatMulLibrary gives the bias of a MatMul the type of its result, as cuBLASLt needs.
	MatMulLibrary bool
	// ChannelMultiple, if set, pads a convolution's 16-bit input of 3 or more channels up to that many, so that tensor cores can
	// take it.
	ChannelMultiple int
}

// Takes reports whether the back end supports an instruction.
func (t Target) Takes(instr *Instr) bool { return t.Supports == nil || t.Supports(instr) }
