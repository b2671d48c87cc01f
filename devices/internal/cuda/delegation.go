package cuda

import (
	"fmt"
	"strings"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// delegation hands an instruction to a library. The zero value hands over nothing.
//
// Loading a program only plans, and warns of nothing: a plan for a batch size may be made just to learn whether it fits.
// The plan is checked, and any fallback is reported, before the program's first run.
type delegation struct {
	product      *product
	spareArena   bool // whether the arena holds nothing of value before a run
	scratchBytes int
}

func (d *gpu) delegate(instr program.Instr, call kernels.Call, spareArena bool) delegation {
	l := d.libraryFor(instr.Op)
	if l == nil {
		return delegation{}
	}
	g := delegation{product: d.planProduct(l, instr, call), spareArena: spareArena}
	for _, r := range g.product.routes {
		g.scratchBytes = max(g.scratchBytes, tensor.Align(r.plan.ScratchBytes()))
	}
	return g
}

func (g delegation) needsCheck() bool  { return g.product != nil && !g.product.checked }
func (g delegation) usesLibrary() bool { return g.product != nil && len(g.product.routes) > 0 }

const fallbackMark = " (fallback: "

// implementation names what carries the instruction out, given the name of its own kernels.
func (g delegation) implementation(own string) string {
	name := own
	if g.usesLibrary() {
		name = g.product.routes[0].name()
	}
	if g.product != nil && g.product.fault != nil {
		return fmt.Sprintf("%s%s%v)", name, fallbackMark, g.product.fault)
	}
	return name
}

// IsFallback reports whether one of an executable's Implementations takes the place of a library's plan that could
// not be made, failed, or gave wrong results.
func IsFallback(implementation string) bool { return strings.Contains(implementation, fallbackMark) }

// startsEmpty reports whether the program reads nothing in the arena that it has not written.
func startsEmpty(p *program.Program) bool {
	written := map[*program.Buffer]bool{}
	for _, instr := range p.Instrs {
		for _, v := range instr.In {
			if v.Region == program.Arena && !written[v.Buffer] {
				return false
			}
		}
		for _, v := range instr.Out {
			written[v.Buffer] = true
		}
	}
	return true
}
