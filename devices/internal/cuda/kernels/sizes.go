package kernels

import "math/bits"

// wantedBlocks is enough to fill a large card: four for each of an H100's multiprocessors.
const wantedBlocks = 528

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// powerOfTwo is the least one that is at least n.
func powerOfTwo(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }

// widthFor is the largest divisor of n that is at most width, among powers of two.
func widthFor(n, width int) int { return min(n&-n, width) }
