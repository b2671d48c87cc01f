package gemm

import "github.com/pipe/pipe/internal/kernel/isa"

// The calls here are direct because a call through a table would move each Product to the heap.

// Run computes the product.
func (p *Product) Run(level isa.Level) {
	if level == isa.Portable {
		p.runPortable()
		return
	}
	for col, width := 0, PanelWidth(level); col < p.Cols; {
		if level == isa.AVX512 {
			col += p.panelAVX512(col, p.inB(col, width))
		} else {
			col += p.panelAVX2(col, p.inB(col, width))
		}
	}
}

// panelAVX512 runs the widest kernel that fits from col on, and gives its width.
func (p *Product) panelAVX512(col, inB int) int {
	switch left := p.Cols - col; {
	case p.Lanewise && left >= 32:
		lanewise2AVX512(p, col, inB)
		return 32
	case p.Lanewise:
		lanewiseRestAVX512(p, col, inB)
	case left >= 64:
		dense4AVX512(p, col, inB)
		return 64
	case left >= 32:
		dense2AVX512(p, col, inB)
		return 32
	default:
		denseRestAVX512(p, col, inB)
	}
	return 16
}

func (p *Product) panelAVX2(col, inB int) int {
	switch left := p.Cols - col; {
	case p.Lanewise && left >= 16:
		lanewise2AVX2(p, col, inB)
		return 16
	case p.Lanewise:
		lanewiseRestAVX2(p, col, inB)
	case left >= 16:
		dense2AVX2(p, col, inB)
		return 16
	case left >= 8:
		dense1AVX2(p, col, inB)
	default:
		denseRestAVX2(p, col, inB)
	}
	return 8
}

// packVectors packs as much of m as fills whole vectors, and gives the size of that part.
func (m *Matrix) packVectors(level isa.Level, dst []float32, stride int) (rows, cols int) {
	rows, cols = m.Rows, m.Cols&^(Lanes(level)-1)
	if m.Transposed {
		rows &^= 3
	}
	switch {
	case level == isa.Portable || rows == 0 || cols == 0:
		return 0, 0
	case level == isa.AVX512 && m.Transposed:
		transposeRowsAVX512(&dst[0], &m.Data[0], stride, m.Stride, rows, cols)
	case level == isa.AVX512:
		copyRowsAVX512(&dst[0], &m.Data[0], stride, m.Stride, rows, cols)
	case m.Transposed:
		transposeRowsAVX2(&dst[0], &m.Data[0], stride, m.Stride, rows, cols)
	default:
		copyRowsAVX2(&dst[0], &m.Data[0], stride, m.Stride, rows, cols)
	}
	return rows, cols
}
