package gemm

const portableWidth = 16

func (p *Product) runPortable() {
	for col := 0; col < p.Cols; col += portableWidth {
		for row := range p.Rows.Len {
			var buffer [portableWidth]float32
			sums := buffer[:min(portableWidth, p.Cols-col)]
			for i := range p.Sum[0].Len {
				for j := range p.Sum[1].Len {
					p.addTerms(sums, row*p.Rows.A+i*p.Sum[0].A+j*p.Sum[1].A, i*p.Sum[0].B+j*p.Sum[1].B, col)
				}
			}
			p.store(sums, row*p.Rows.C+col, col)
		}
	}
}

// addTerms runs the innermost axis from the offsets a and b.
func (p *Product) addTerms(sums []float32, a, b, col int) {
	axis := p.Sum[2]
	for range axis.Len {
		factors := p.B[b+col:][:len(sums)]
		if p.Lanewise {
			for j, value := range p.A[a+col:][:len(sums)] {
				sums[j] += value * factors[j]
			}
		} else {
			value := p.A[a]
			for j, factor := range factors {
				sums[j] += value * factor
			}
		}
		a, b = a+axis.A, b+axis.B
	}
}

func (p *Product) store(sums []float32, offset, col int) {
	for j, sum := range sums {
		if p.Add {
			sum += p.C[offset+j]
		}
		if p.Bias != nil {
			sum += p.Bias[col+j]
		}
		if p.ReLU && sum < 0 || p.Gate != nil && !(p.Gate[offset+j] > 0) {
			sum = 0
		}
		p.C[offset+j] = sum
	}
}
