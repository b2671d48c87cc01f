package conv

import (
	"slices"

	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/kernel/winograd"
	"github.com/pipe/pipe/internal/program"
)

// maxPlaneTaps is the deepest window that Winograd's form takes.
const maxPlaneTaps = 7

// cheapest plans the form that costs least. If the last row or column of tiles would be mostly empty, it uses
// Winograd's form for the whole tiles and the direct form for the rest.
func (p problem) cheapest() gemm.Kernel {
	if factor := p.mergeFactor(); factor > 1 {
		return newMergedGroups(p, factor)
	}
	return p.cheapestUnmerged()
}

func (p problem) cheapestUnmerged() gemm.Kernel {
	tiledPart, best, least := p.within(gemm.Span{}, gemm.Span{}), []tiling(nil), p.directCost()
	for form, f := range winograd.Forms {
		if !p.suits(f) {
			continue
		}
		for _, option := range p.tiledParts(f) {
			tilings := option.tilings(form)
			cost := option.tiledCost(tilings)
			if cost < least {
				tiledPart, best, least = option, tilings, cost
			}
		}
	}
	plans := planTilings(best)
	for _, rest := range tiledPart.rest() {
		plans = append(plans, rest.directPlan())
	}
	return plans
}

// suits reports whether a form of Winograd's can compute the problem.
func (p *problem) suits(f winograd.Form) bool {
	w, lanes := &p.window, gemm.Lanes(p.level)
	if !hasTransforms(p.level) || p.filters() < lanes || p.channels() < lanes && p.level == isa.Portable {
		return false
	}
	if p.planeTaps() > maxPlaneTaps || w.Stride[program.Depth] > 1 || w.Dilation[program.Depth] > 1 {
		return false
	}
	for axis := program.Height; axis <= program.Width; axis++ {
		if w.Stride[axis] > 1 && (w.Dilation[axis] > 1 || w.Size[axis] < w.Stride[axis]) { // some position might use no tap
			return false
		}
	}
	if f.Side() > 6 && !p.fillsTiles(f) { // The error of a large tile would be great beside the few results.
		return false
	}
	// A form that is longer than the parts of the window would only add rounding error.
	rows, cols := gemm.CeilDiv(w.Size[program.Height], w.Stride[program.Height]), gemm.CeilDiv(w.Size[program.Width], w.Stride[program.Width])
	onePart := rows == f.Rows(f.Taps) && w.Stride[program.Height] == 1
	return rows >= f.Rows(f.Taps) && cols >= f.Taps && (p.planeTaps() == 1 || onePart)
}

func (p *problem) fillsTiles(f winograd.Form) bool {
	return p.dst.h >= p.period(program.Height, f.Rows(f.Outputs)) && p.dst.w >= p.period(program.Width, f.Outputs)
}

// period is the length along an axis of dst that tiles of so many outputs cover without a gap.
func (p *problem) period(axis, outputs int) int {
	return outputs * p.phases()[axis] * p.window.Dilation[axis]
}

// tiledParts lists the parts of dst that a form's tiles could cover.
func (p problem) tiledParts(f winograd.Form) (parts []problem) {
	spans := func(axis, size, outputs int) []gemm.Span {
		period := p.period(axis, outputs)
		if p.kernelGrad || size < period || size%period == 0 { // A kernel's gradient is one sum, which two plans cannot share.
			return []gemm.Span{{Len: size}}
		}
		return []gemm.Span{{Len: size}, {Len: size - size%period}}
	}
	for _, rows := range spans(program.Height, p.dst.h, f.Rows(f.Outputs)) {
		for _, cols := range spans(program.Width, p.dst.w, f.Outputs) {
			parts = append(parts, p.within(rows, cols))
		}
	}
	return parts
}

func (p problem) within(rows, cols gemm.Span) problem {
	p.rows, p.cols = rows, cols
	return p
}

// rest covers what lies below and to the right of a problem that starts at the corner of dst.
func (p problem) rest() []problem {
	below := p.within(gemm.Span{From: p.rows.Len, Len: p.dst.h - p.rows.Len}, gemm.Span{Len: p.dst.w})
	right := p.within(p.rows, gemm.Span{From: p.cols.Len, Len: p.dst.w - p.cols.Len})
	return slices.DeleteFunc([]problem{below, right}, func(p problem) bool { return p.pixels() == 0 })
}

func planTilings(tilings []tiling) (plans sequence) {
	for _, t := range tilings {
		if t.problem.kernelGrad {
			plans = append(plans, newTiledGrad(t))
		} else {
			plans = append(plans, newTiled(t))
		}
	}
	return plans
}

func (p problem) directPlan() gemm.Kernel {
	if p.isNarrow() && !p.kernelGrad {
		return newNarrow(p)
	}
	return p.leanPlan()
}

// leanPlan needs the least scratch.
func (p problem) leanPlan() gemm.Kernel {
	if p.kernelGrad {
		return newDirectGrad(p)
	}
	return newDirect(p)
}

// sequence is a list of plans that each compute a part of the output. The first computes most of it.
type sequence []gemm.Kernel

func (s sequence) Name() string { return s[0].Name() }

func (s sequence) ScratchLen() (longest int) {
	for _, plan := range s {
		longest = max(longest, plan.ScratchLen())
	}
	return longest
}

func (s sequence) Run(t *team.Team, o gemm.Operands) {
	for _, plan := range s {
		plan.Run(t, o)
	}
}
