package executor

import (
	"strings"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/bf16"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// bfloat16Routines multiply bfloat16 factors without widening them. They are switched off, because their assembly has
// run only on an emulator. Set this to bf16.Native() once, on a real processor with avx512_bf16, the first of these
// commands passes with no test skipped, and the second shows that "pairs" is faster than "widened":
//
//	go test -v -run 'BFloat16|Native' ./internal/executor ./internal/kernel/bf16
//	go test -run '^$' -bench BFloat16 ./internal/executor
var bfloat16Routines *bf16.Routines

// chooseHalf plans an instruction that has 16-bit operands.
func (m machine) chooseHalf(instr program.Instr, half tensor.DType) (kernel.Plan, error) {
	widened, err := m.chooseWidened(instr, half)
	// Winograd's form saves more multiplications than VDPBF16PS, which at best does two in the time of one.
	if err != nil || bfloat16Routines == nil || m.level != isa.Best() || strings.HasPrefix(widened.Name, "winograd") {
		return widened, err
	}
	if plan, ok := bfloat16Routines.Plan(m.Machine, m.scratchLimit, instr); ok {
		return plan, nil
	}
	return widened, nil
}
