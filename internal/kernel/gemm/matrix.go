package gemm

import "github.com/pipe/pipe/internal/kernel/isa"

// Matrix is a view of Rows×Cols values. Its rows start Stride apart or, if it is Transposed, its columns do.
type Matrix struct {
	Data               []float32
	Rows, Cols, Stride int
	Transposed         bool
}

// Steps gives the distances to the next row and to the next column.
func (m Matrix) Steps() (row, col int) {
	if m.Transposed {
		return 1, m.Stride
	}
	return m.Stride, 1
}

// Transpose is a view with rows and columns swapped.
func (m Matrix) Transpose() Matrix { return Matrix{m.Data, m.Cols, m.Rows, m.Stride, !m.Transposed} }

// In is the same view of other data.
func (m Matrix) In(data []float32) Matrix { m.Data = data; return m }

// Part is a view of some rows and columns.
func (m Matrix) Part(rows, cols Span) Matrix {
	row, col := m.Steps()
	return Matrix{m.Data[rows.From*row+cols.From*col:], rows.Len, cols.Len, m.Stride, m.Transposed}
}

// Pack copies m into rows that start stride apart, as the B of a Product wants them.
func (m Matrix) Pack(level isa.Level, dst []float32, stride int) Matrix {
	dst = dst[:(m.Rows-1)*stride+m.Cols]
	if !m.Transposed && m.Stride == m.Cols && stride == m.Cols {
		copy(dst, m.Data[:len(dst)])
	} else if rows, cols := m.packVectors(level, dst, stride); rows < m.Rows || cols < m.Cols {
		m.packValues(dst, stride, Span{0, rows}, Span{cols, m.Cols - cols})
		m.packValues(dst, stride, Span{rows, m.Rows - rows}, Span{0, m.Cols})
	}
	return Matrix{Data: dst, Rows: m.Rows, Cols: m.Cols, Stride: stride}
}

func (m *Matrix) packValues(dst []float32, stride int, rows, cols Span) {
	rowStep, colStep := m.Steps()
	for col := cols.From; col < cols.End(); col++ {
		for row := rows.From; row < rows.End(); row++ {
			dst[row*stride+col] = m.Data[row*rowStep+col*colStep]
		}
	}
}

// PackPanels packs each panel of m's columns by itself, one after the other. Each has rows of PanelWidth.
func (m Matrix) PackPanels(level isa.Level, dst []float32) {
	width, band := PanelWidth(level), m.Rows
	if !m.Transposed {
		band = 32 // which reads memory nearly in order
	}
	for row := 0; row < m.Rows; row += band {
		for col := 0; col < m.Cols; col += width {
			m.Part(Span{row, min(band, m.Rows-row)}, Span{col, min(width, m.Cols-col)}).Pack(level, dst[col*m.Rows+row*width:], width)
		}
	}
}
