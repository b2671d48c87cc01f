package probe

import (
	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/tensor"
)

// CallOf is a trial with no addresses, which a library can plan but not run.
func CallOf(t optest.Trial) kernels.Call {
	operands := func(tensors []tensor.Tensor) (list []kernels.Operand) {
		for _, x := range tensors {
			list = append(list, kernels.Operand{Type: x.Type})
		}
		return list
	}
	return kernels.Call{Op: t.Op, In: operands(t.In), Out: operands(t.Out), ScratchLimit: t.ScratchLimit}
}
