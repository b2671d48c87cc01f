package gemm

// The shape of a tile in the portable path. It is the one that suits NEON's registers.
const portableHeight, portableWidth = 6, 16

// portableTile holds the sums at some rows and columns.
type portableTile struct {
	sums       [portableHeight][portableWidth]float32
	rows, cols Span
}

func (p *Product) runPortable() {
	for col := 0; col < p.Cols; col += portableWidth {
		for row := 0; row < p.Rows.Len; row += portableHeight {
			t := portableTile{
				rows: Span{row, min(portableHeight, p.Rows.Len-row)},
				cols: Span{col, min(portableWidth, p.Cols-col)},
			}
			for i := range p.Sum[0].Len {
				for j := range p.Sum[1].Len {
					a, b := p.A[row*p.Rows.A+i*p.Sum[0].A+j*p.Sum[1].A:], p.B[p.inB(col, portableWidth)+i*p.Sum[0].B+j*p.Sum[1].B:]
					if !p.addVectors(&t, a, b) {
						p.addValues(&t, a, b)
					}
				}
			}
			p.store(&t)
		}
	}
}

// addValues runs the innermost axis of the sum, from the starts of a and b.
func (p *Product) addValues(t *portableTile, a, b []float32) {
	axis := p.Sum[2]
	for row := range t.rows.Len {
		sums := t.sums[row][:t.cols.Len]
		for k := range axis.Len {
			values, factors := a[row*p.Rows.A+k*axis.A:], b[k*axis.B:][:len(sums)]
			if p.Lanewise {
				for j, value := range values[t.cols.From:][:len(sums)] {
					sums[j] += value * factors[j]
				}
				continue
			}
			value := values[0]
			for j, factor := range factors {
				sums[j] += value * factor
			}
		}
	}
}

func (p *Product) store(t *portableTile) {
	for row := range t.rows.Len {
		offset := (t.rows.From+row)*p.Rows.C + t.cols.From
		sums := t.sums[row][:t.cols.Len]
		if p.Accumulate {
			for j := range sums {
				sums[j] += p.C[offset+j]
			}
		}
		p.Epilogue.At(offset, t.cols.From).Apply(sums)
		copy(p.C[offset:], sums)
	}
}
