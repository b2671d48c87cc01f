package cuda

import (
	"fmt"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/internal/program"
)

// product is a library's plans for a matmul, a convolution or attention. All instructions with its op and shapes share it, and its
// one check.
type product struct {
	routes  []route // the best first. The first is in use, and with none the own kernel is
	fault   error   // why the library is not used as it should be
	checked bool
}

// route is one way to get an instruction's result from a library.
type route struct {
	plan library.Plan
	// thenMap says that the plan is for the bare product, and that a generated kernel applies the epilogue to it in place.
	thenMap bool
}

// planProduct plans the whole call if the library has its epilogue built in, and also the bare product, in case the
// former cannot be had or fails its check.
func (d *gpu) planProduct(l library.Library, instr program.Instr, call kernels.Call) *product {
	key := fmt.Sprintf("%#v %v %v %d", instr.Op, program.Types(instr.In), program.Types(instr.Out), call.ScratchLimit)
	if p, known := d.products[key]; known {
		return p
	}
	p := new(product)
	d.products[key] = p
	epilogue, _ := program.EpilogueOf(call.Op)
	if len(epilogue) > 0 && builtIn(l, &instr) {
		if plan, err := l.Plan(call); err == nil {
			p.routes = append(p.routes, route{plan: plan})
		} else {
			d.log.Debug("a generated kernel will apply an epilogue", "op", call.Op.String(), "reason", err)
		}
	}
	if plan, err := l.Plan(bareProduct(call)); err == nil {
		p.routes = append(p.routes, route{plan: plan, thenMap: len(epilogue) > 0})
	} else if len(p.routes) == 0 {
		p.fault = err
	}
	return p
}

// bareProduct is a call without its epilogue.
func bareProduct(call kernels.Call) kernels.Call {
	if epilogue, _ := program.EpilogueOf(call.Op); len(epilogue) > 0 {
		call.Op, call.In = program.WithEpilogue(call.Op, nil), call.In[:2]
	}
	return call
}

// epilogueInPlace is the rest of a call, once its output holds the bare product.
func epilogueInPlace(call kernels.Call) kernels.Call {
	epilogue, _ := program.EpilogueOf(call.Op)
	call.Op, call.In = program.Map{Formula: program.Formula(epilogue)}, append([]kernels.Operand{call.Out[0]}, call.In[2:]...)
	return call
}

func (r route) name() string {
	if r.thenMap {
		return r.plan.Name() + " + map"
	}
	return r.plan.Name()
}

// queueLibrary queues the library's part of a call.
func (r route) queueLibrary(on *stream, call kernels.Call) error {
	if r.thenMap {
		call = bareProduct(call)
	}
	return r.plan.Queue(on.handle, call)
}

func (r route) queue(on *stream, call kernels.Call) error {
	if err := r.queueLibrary(on, call); err != nil || !r.thenMap {
		return err
	}
	return on.launchOwn(epilogueInPlace(call))
}
