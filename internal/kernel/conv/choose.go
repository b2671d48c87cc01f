package conv

import (
	"slices"

	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/team"
)

// Costs, in units of the time that one multiplication takes in a large matrix product.
const (
	tileCost   = 300 // to transform one channel of a tile, into points or out of them
	memoryCost = 16  // to read or write one element of a large tensor
	packCost   = 6   // to pack one weight
	filterCost = 220 // to pack and transform the nine weights of one channel and filter
)

// cheapest plans the form that costs least. If the last row or column of tiles would be mostly empty, it uses
// Winograd's form for the whole tiles and the direct form for the rest.
func (p problem) cheapest() gemm.Kernel {
	if factor := p.mergeFactor(); factor > 1 {
		return newMergedGroups(p, factor)
	}
	if !p.suitsWinograd() {
		return p.directPlan()
	}
	tiled, least := p.within(gemm.Span{}, gemm.Span{}), p.directCost()
	for _, rows := range p.tiledSpans(p.dst.h) {
		for _, cols := range p.tiledSpans(p.dst.w) {
			option := p.within(rows, cols)
			cost := option.winogradCost()
			for _, rest := range option.rest() {
				cost += rest.directCost() * 3 / 2 // Its loops are short, and so less efficient.
			}
			if cost < least {
				tiled, least = option, cost
			}
		}
	}
	var plans sequence
	if tiled.rows.Len > 0 {
		plans = append(plans, tiled.winogradPlan())
	}
	for _, rest := range tiled.rest() {
		plans = append(plans, rest.directPlan())
	}
	return plans
}

func (p *problem) suitsWinograd() bool {
	ones := [3]int{1, 1, 1}
	return hasTransforms(p.level) && p.groups == 1 && min(p.src.c, p.dst.c) >= gemm.Lanes(p.level) &&
		p.planeTaps() <= maxPlaneTaps && [2]int(p.window.Size[1:]) == [2]int{kernelSide, kernelSide} && p.window.Stride == ones && p.window.Dilation == ones
}

// tiledSpans lists the parts of an axis of dst that tiles could cover.
func (p *problem) tiledSpans(size int) []gemm.Span {
	if p.kernelGrad || size < outputSide { // A kernel's gradient is one sum, which two plans cannot share.
		return []gemm.Span{{Len: size}}
	}
	return []gemm.Span{{Len: size}, {Len: size - size%outputSide}}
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

func (p *problem) directCost() int { return p.work() + packCost*p.kernelLen() }

func (p *problem) winogradCost() int {
	tiling, pairs := p.tiling(), p.planeTaps()*p.src.c*p.dst.c
	return tiling.count()*(points*pairs+tileCost*(p.src.c+p.dst.c)) + filterCost*pairs
}

func (p problem) winogradPlan() gemm.Kernel {
	if p.kernelGrad {
		return newWinogradGrad(p)
	}
	return newWinograd(p)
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
