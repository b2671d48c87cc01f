package conv

import "github.com/pipe/pipe/internal/kernel/isa"

// hasTransforms holds at the portable level too, since every arm64 processor has NEON.
func hasTransforms(isa.Level) bool { return true }

func (d direction) side() int {
	return [...]int{fromInput: inputSide, fromGrad: outputSide, fromKernel: kernelSide, toOutput: outputSide, toKernel: kernelSide}[d]
}

// position gives the offset in the grid of a tile's position, and whether it lies inside.
func (t *transform) position(at tile, row, col int) (offset int, inside bool) {
	return at.offset + row*t.perRow + col*t.perCol, at.inside>>(8*row+col)&1 == 1
}

func (t *transform) runVectors(_ isa.Level, d direction, from, to int) {
	// outside stands for the positions beyond the grid. A direction either reads its zeros or writes to it, never both.
	var outside [128]float32
	var places [points]*float32
	side := d.side()
	for first := from; first < to; first += len(outside) {
		channels := min(len(outside), to-first)
		for i, at := range t.tiles {
			for row := range side {
				for col := range side {
					place := outside[:]
					if offset, inside := t.position(at, row, col); inside {
						place = t.grid[offset+first:][:channels]
					}
					places[row*side+col] = &place[0]
				}
			}
			d.runNEON(&places, t.points[i*t.perTile+first:][:(points-1)*t.perPoint+channels], t.perPoint, channels)
			if d == toOutput {
				t.finishTile(at, first, channels)
			}
		}
	}
}

// runNEON makes direct calls, because a call through a table would move places to the heap.
func (d direction) runNEON(places *[points]*float32, values []float32, perPoint, channels int) {
	switch d {
	case fromInput:
		inputToPointsNEON(places, &values[0], perPoint, channels)
	case fromGrad:
		gradToPointsNEON(places, &values[0], perPoint, channels)
	case fromKernel:
		kernelToPointsNEON(places, &values[0], perPoint, channels)
	case toOutput:
		pointsToOutputNEON(places, &values[0], perPoint, channels)
	case toKernel:
		pointsToKernelNEON(places, &values[0], perPoint, channels)
	}
}

// finishTile applies the epilogue to some channels of a tile of output.
func (t *transform) finishTile(at tile, first, channels int) {
	for row := range outputSide {
		for col := range outputSide {
			if offset, inside := t.position(at, row, col); inside {
				t.epilogue.apply(t.grid[offset+first:][:channels], offset+first, first)
			}
		}
	}
}

// apply finishes the sums that start at an offset in the grid, which is in the given channel.
func (e *transformEpilogue) apply(sums []float32, offset, channel int) {
	if e.Bias != nil {
		for i, bias := range e.Bias[channel:][:len(sums)] {
			sums[i] += bias
		}
	}
	if e.ReLU {
		for i, sum := range sums {
			sums[i] = max(sum, 0)
		}
	}
	if e.ReLUOutput != nil {
		for i, output := range e.ReLUOutput[offset:][:len(sums)] {
			if !(output > 0) {
				sums[i] = 0
			}
		}
	}
}
