package cuda

import (
	"errors"
	"fmt"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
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
func splitEpilogue(op program.Op) (bare program.Op, steps program.Steps) {
	if op.Precision() != program.Product {
		return nil, steps
	}
	epilogue, _ := program.EpilogueOf(op)
	steps, _ = epilogue.Steps()
	return program.WithEpilogue(op, nil), steps
}

// planProduct gives the plan for a bare product. With no plan and no error, no library is for it.
func (d *gpu) planProduct(call kernels.Call) (*product, error) {
	key := fmt.Sprintf("%#v %v %v %v %d", call.Op, call.In[0].Type, call.In[1].Type, call.Out[0].Type, call.ScratchLimit)
	if p, known := d.products[key]; known {
		return p, nil
	}
	for _, l := range d.libraries {
		switch plan, err := l.Plan(call); {
		case err == nil:
			d.products[key] = &product{Plan: plan}
			return d.products[key], nil
		case !errors.Is(err, library.ErrOtherOp):
			return nil, err
		}
	}
	return nil, nil
}

func (d *gpu) warnOfFallback(instr program.Instr, reason error) {
	d.log.Warn("falling back to the own kernel", "op", instr.Op.String(), "layer", instr.Layer, "reason", reason)
}
