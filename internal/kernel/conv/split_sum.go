package conv

import "github.com/pipe/pipe/internal/kernel/gemm"

// nominalThreads stands in for the number of threads, which must not change the order of a sum.
const nominalThreads = 4

// splitSum divides the sum over blocks in a kernel's gradient into parts of at least fewest blocks each. The gradient's
// elements alone already give that many chunks of work.
func (p *problem) splitSum(blocks, fewest, chunks int) gemm.PartialSums {
	count := min(blocks/fewest, gemm.Chunks(nominalThreads, p.work())/chunks)
	count = min(count, 1+p.maxScratch/2/p.kernelLen()) // Half of the scratch is left for the workers.
	return gemm.NewPartialSums(p.level, gemm.SplitInto(blocks, count, 1), p.kernelLen())
}
