package cuda

import (
	"errors"
	"fmt"

	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/internal/program"
)

// product is a library's plan. All instructions with its op and shapes share it, and its one check.
type product struct {
	library.Plan
	verdict verdict
}

type verdict uint8

const (
	unchecked verdict = iota
	trusted
	rejected
)

// splitEpilogue separates an op's bare product, which a library may take, from the rest.
func splitEpilogue(op program.Op) (bare program.Op, e program.Epilogue) {
	switch op := op.(type) {
	case program.MatMul:
		e, op.Epilogue = op.Epilogue, e
		return op, e
	case program.Conv:
		e, op.Epilogue = op.Epilogue, e
		return op, e
	case program.ConvInputGrad:
		e, op.Epilogue = op.Epilogue, e
		return op, e
	case program.ConvKernelGrad:
		return op, e
	}
	return nil, e
}

// planProduct gives nil if no library takes the instruction.
func (d *gpu) planProduct(instr program.Instr) *product {
	bare, _ := splitEpilogue(instr.Op)
	if bare == nil {
		return nil
	}
	key := fmt.Sprintf("%#v %v %v %v", bare, instr.In[0].Type(), instr.In[1].Type(), instr.Out[0].Type())
	if _, known := d.products[key]; !known {
		d.products[key] = d.askLibraries(instr)
	}
	return d.products[key]
}

func (d *gpu) askLibraries(instr program.Instr) *product {
	for _, l := range d.libraries {
		plan, err := l.Plan(addresses{}.call(instr))
		if err == nil {
			return &product{Plan: plan}
		}
		if !errors.Is(err, library.ErrOtherOp) {
			d.warnOfFallback(instr, err)
		}
	}
	return nil
}

func (d *gpu) warnOfFallback(instr program.Instr, reason error) {
	d.log.Warn("falling back to the own kernel", "op", instr.Op.String(), "layer", instr.Layer, "reason", reason)
}
