package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
)

// loopNest is three loops, outermost first.
type loopNest = [3]gemm.Axis

// noTerms is an empty sum.
var noTerms = loopNest{{}, gemm.Once, gemm.Once}

// runNest runs a product whose rows lie along three axes.
func runNest(level isa.Level, p gemm.Product, rows loopNest) {
	longRows, longSum := 10, 6 // the lengths from which the cost of starting a loop is negligible
	if p.Lanewise {            // It is bound by memory, so reading in order matters more.
		longRows, longSum = 3, 3
	}
	rows, p.Sum = arrange(rows, longRows), arrange(p.Sum, longSum)
	p.Rows = rows[2]
	a, c, epilogue := p.A, p.C, p.Epilogue
	for i := range rows[0].Len {
		for j := range rows[1].Len {
			offset := i*rows[0].C + j*rows[1].C
			p.A, p.C, p.Epilogue = a[i*rows[0].A+j*rows[1].A:], c[offset:], epilogue.At(offset, 0)
			p.Run(level)
		}
	}
}

// arrange makes the innermost loop long. It joins loops that continue one another, and then, if the innermost is
// not long, swaps it with the longest.
func arrange(axes loopNest, long int) loopNest {
	joined, last := loopNest{gemm.Once, gemm.Once, gemm.Once}, 2
	for i := 2; i >= 0; i-- {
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
	for i := 1; i >= 0; i-- {
		if joined[2].Len < min(long, joined[i].Len) {
			joined[2], joined[i] = joined[i], joined[2]
		}
	}
	return joined
}
