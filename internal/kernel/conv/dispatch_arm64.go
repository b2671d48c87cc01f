package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/winograd"
)

// hasTransforms holds at the portable level too, since every arm64 processor has NEON.
func hasTransforms(isa.Level) bool { return true }

// position gives the offset in the grid of a tile's position, and whether it lies inside.
func (t *transform) position(at tile, row, col int) (offset int, inside bool) {
	return at.offset + row*t.perRow + col*t.perCol, at.inside>>(winograd.MaxSide*row+col)&1 == 1
}

func (t *transform) runVectors(_ isa.Level, form int, d winograd.Direction, from, to int) {
	// outside stands for the positions beyond the grid. A direction either reads its zeros or writes to it, never both.
	var outside [128]float32
	var places [winograd.MaxSide * winograd.MaxSide]*float32
	f := winograd.Forms[form]
	width := f.Width(d)
	count := f.Rows(width) * width
	for first := from; first < to; first += len(outside) {
		channels := min(len(outside), to-first)
		for i, at := range t.tiles {
			for j := range count {
				places[j] = &outside[0]
				if offset, inside := t.position(at, j/width, j%width); inside {
					places[j] = &t.grid[offset+first:][:channels][0]
				}
			}
			points := t.points[i*t.perTile+first:][:(f.Points()-1)*t.perPoint+channels]
			transformNEON(winograd.Routine(form, d), &places, &points[0], t.perPoint, channels)
			for j := 0; j < count && len(t.epilogue.Links) > 0; j++ {
				if offset, inside := t.position(at, j/width, j%width); inside {
					gemm.Epilogue(t.epilogue).At(offset+first, first).Apply(t.grid[offset+first:][:channels])
				}
			}
		}
	}
}
