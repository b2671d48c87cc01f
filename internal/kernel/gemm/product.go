package gemm

import (
	"math/bits"

	"github.com/pipe/pipe/internal/kernel/isa"
)

// Axis is a loop of Len steps. Each step moves by the given number of elements in a product's A, B and C.
type Axis struct{ Len, A, B, C int }

// Once is the axis of a loop that is not needed.
var Once = Axis{Len: 1}

// Product is the one kernel behind matrix products and convolutions. For each row i and column j it computes
//
//	C[i·Rows.C + j] = Σ A[i·Rows.A + a] · B[b + j]
//
// where a and b run over the three nested axes of Sum. So A is read in place under any layout, and the windows of
// a convolution need no copy. The assembly checks no bounds.
type Product struct {
	A, B, C    []float32
	Rows       Axis // B does not move
	Cols       int
	Sum        [3]Axis // outermost first, and C does not move; only the first may be empty
	PanelGap   int     // is added to j in B for each whole PanelWidth of columns before it, as Matrix.PackPanels needs
	Lanewise   bool    // column j reads A at j too, as a depthwise convolution does
	Accumulate bool    // the sum is added to what C holds
	Prefetch   bool    // C is unlikely to be in cache, so each tile prefetches its part
	Epilogue   Epilogue
	Ahead      *Lookahead // may be nil
}

// inB is where a column starts in B. The panels' width is a power of 2.
func (p *Product) inB(col, width int) int {
	return col + col>>bits.TrailingZeros(uint(width))*p.PanelGap
}

// Lanes is the number of float32s in a vector.
func Lanes(level isa.Level) int {
	return [isa.Levels]int{isa.Portable: 4, isa.AVX2: 8, isa.AVX512: 16}[level]
}

// PanelWidth is the number of columns that a Product computes in one pass over A.
func PanelWidth(level isa.Level) int {
	return [isa.Levels]int{isa.Portable: portableWidth, isa.AVX2: 16, isa.AVX512: 64}[level]
}

// tileRows is the height of the tiles of a Product that has so many columns.
func tileRows(level isa.Level, cols int) int {
	if cols < PanelWidth(level) {
		return rowUnit
	}
	return rowUnit / 2
}
