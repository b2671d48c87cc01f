package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
)

// loopNest is four loops, outermost first. That is one more than a product sums over, and covers a window and its channels.
type loopNest [4]gemm.Axis

// noTerms is an empty sum.
var noTerms = loopNest{gemm.Once, {}, gemm.Once, gemm.Once}

// oneLoop is the Sum of a product that has only one axis.
func oneLoop(axis gemm.Axis) [3]gemm.Axis { return [3]gemm.Axis{gemm.Once, gemm.Once, axis} }

// runNest runs a product whose rows and sum each lie along a nest of loops.
func runNest(level isa.Level, p gemm.Product, rows, sum loopNest) {
	longRows, longSum := 10, 6 // the lengths from which the cost of starting a loop is negligible
	if p.Lanewise {            // It is bound by memory, so reading in order matters more.
		longRows, longSum = 3, 3
	}
	rows, sum = arrange(rows, longRows), arrange(sum, longSum)
	p.Rows, p.Sum = rows[3], [3]gemm.Axis(sum[1:])
	a, b, c, links, start := p.A, p.B, p.C, p.Epilogue.Links, p.Epilogue.Offset
	for term := range sum[0].Len {
		if p.Epilogue.Links = nil; term == sum[0].Len-1 {
			p.Epilogue.Links = links
		}
		p.B, p.Accumulate = b[term*sum[0].B:], p.Accumulate || term > 0
		for i := range rows[0].Len {
			for j := range rows[1].Len {
				for k := range rows[2].Len {
					offset := i*rows[0].C + j*rows[1].C + k*rows[2].C
					p.A, p.C, p.Epilogue.Offset = a[term*sum[0].A+i*rows[0].A+j*rows[1].A+k*rows[2].A:], c[offset:], start+offset
					p.Run(level)
				}
			}
		}
	}
}

// arrange makes the innermost loop long. It joins loops that continue one another, and then, if the innermost is
// not long, swaps it with the longest.
func arrange(axes loopNest, long int) loopNest {
	const innermost = len(axes) - 1
	joined, last := loopNest{gemm.Once, gemm.Once, gemm.Once, gemm.Once}, innermost
	for i := innermost; i >= 0; i-- {
		switch axis, inner := axes[i], &joined[last]; {
		case axis.Len == 0:
			return noTerms
		case axis.Len == 1:
		case inner.Len == 1:
			*inner = axis
		case axis.A == inner.A*inner.Len && axis.B == inner.B*inner.Len && axis.C == inner.C*inner.Len:
			inner.Len *= axis.Len
		default:
			last--
			joined[last] = axis
		}
	}
	for i := innermost - 1; i >= 0; i-- {
		if joined[innermost].Len < min(long, joined[i].Len) {
			joined[innermost], joined[i] = joined[i], joined[innermost]
		}
	}
	return joined
}
