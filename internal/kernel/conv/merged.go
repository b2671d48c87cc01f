package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
)

// mergedGroups runs a convolution with many small groups as one with fewer, wider groups,
// whose kernel has zeros between the groups. The zeros fill vector lanes that would be idle, and the loops grow long.
// A NaN or an infinity spreads to the groups that share its vector.
type mergedGroups struct {
	gemm.Kernel      // the plan for the wide groups
	factor      int  // the number of original groups in a wide one
	kernelGrad  bool // the kernel is the output
	// The original kernel is [taps, channels, groups, filters], and the wide one [taps, factor, channels, groups, filters].
	taps, channels, groups, filters int
}

// mergeFactor is the number of groups whose filters fit in one vector.
func (p *problem) mergeFactor() int {
	if p.level == isa.Portable || p.depthwise() {
		return 1
	}
	factor := max(gemm.Lanes(p.level)/p.filters(), 1)
	for p.groups%factor != 0 {
		factor--
	}
	return factor
}

func newMergedGroups(p problem, factor int) *mergedGroups {
	m := &mergedGroups{factor: factor, kernelGrad: p.kernelGrad, taps: p.taps(), channels: p.channels(), groups: p.groups, filters: p.filters()}
	if p.transposed {
		m.channels, m.filters = m.filters, m.channels
	}
	p.groups /= factor
	m.Kernel = p.cheapestUnmerged()
	return m
}

func (m *mergedGroups) wideLen() int {
	return gemm.WholeLines(m.taps * m.factor * m.channels * m.groups * m.filters)
}

func (m *mergedGroups) ScratchLen() int { return m.wideLen() + m.Kernel.ScratchLen() }

func (m *mergedGroups) Run(t *team.Team, o gemm.Operands) {
	wide, inner := o.Scratch[:m.wideLen()], o
	if inner.Scratch = o.Scratch[m.wideLen():]; m.kernelGrad {
		inner.Out = wide
		m.Kernel.Run(t, inner)
		m.eachGroup(func(i, j int) { copy(o.Out[i:][:m.filters], wide[j:]) })
		return
	}
	clear(wide)
	m.eachGroup(func(i, j int) { copy(wide[j:], o.B[i:][:m.filters]) })
	inner.B = wide
	m.Kernel.Run(t, inner)
}

// eachGroup visits the filters of each group at each tap and channel, as offsets in both kernels.
func (m *mergedGroups) eachGroup(visit func(original, wide int)) {
	for tap := range m.taps {
		for channel := range m.channels {
			for group := range m.groups {
				row := (tap*m.factor+group%m.factor)*m.channels + channel
				visit(((tap*m.channels+channel)*m.groups+group)*m.filters, (row*m.groups+group)*m.filters)
			}
		}
	}
}
