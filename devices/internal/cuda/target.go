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
	if isAttention(instr.Op) {
		return l != nil && d.plans(l, instr)
	}
	return kernels.Supports(instr) && (l == nil || builtIn(l, instr))
}

func isAttention(op program.Op) bool {
	switch op.(type) {
	case program.Attention, program.AttentionGrad:
		return true
	}
	return false
}

// plans reports whether a library has a plan for an instruction, given all the scratch that it wants.
func (d *gpu) plans(l library.Library, instr *program.Instr) bool {
	call := (&executable{}).call(*instr, apart)
	err := d.change(func() error {
		_, err := l.Plan(call)
		return err
	})
	if err != nil {
		d.log.Debug("an op is decomposed", "op", instr.Op.String(), "layer", instr.Layer, "reason", err)
	}
	return err == nil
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
