package cuda

import (
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/internal/program"
)

// tensorCoreChannels is the number of 16-bit channels in the 16 bytes that tensor cores load at once. With fewer, cuDNN
// makes a padded copy of the input in each pass.
const tensorCoreChannels = 8

// Target asks for products in the form that the libraries take, so that each is one call of theirs.
func (d *gpu) Target() program.Target {
	t := program.Target{
		Supports:      d.supports,
		MemoryBound:   true,
		ConvLibrary:   d.libraryFor(program.Conv{}) != nil,
		MatMulLibrary: d.libraryFor(program.MatMul{}) != nil,
	}
	if t.ConvLibrary && d.policy.TF32 {
		t.ChannelMultiple = tensorCoreChannels
	}
	return t
}

// supports takes only what the own kernels can, since they are every library's fallback.
func (d *gpu) supports(instr *program.Instr) bool {
	l := d.libraryFor(instr.Op)
	return kernels.Supports(instr) && (l == nil || builtIn(l, instr))
}

// libraryFor gives the library that an op goes to, or nil.
func (d *gpu) libraryFor(op program.Op) library.Library {
	for _, l := range d.libraries {
		if len(l.Epilogues(op)) > 0 {
			return l
		}
	}
	return nil
}

// builtIn reports whether a library has kernels for the instruction's product together with its epilogue.
func builtIn(l library.Library, instr *program.Instr) bool {
	steps, simple := instr.SimpleEpilogue()
	return simple && slices.Contains(l.Epilogues(instr.Op), steps)
}
