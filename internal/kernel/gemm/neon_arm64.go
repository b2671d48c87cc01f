package gemm

// addVectors is addValues with NEON, which every arm64 processor has. It declines a lanewise product, and a narrow
// tile whose unused columns would lie beyond b.
func (p *Product) addVectors(t *portableTile, a, b []float32) bool {
	axis := p.Sum[2]
	if p.Lanewise || (axis.Len-1)*axis.B+portableWidth > len(b) {
		return false
	}
	var rows [portableHeight]*float32
	for i := range rows { // a tile with fewer rows repeats its last row
		rows[i] = &a[min(i, t.rows.Len-1)*p.Rows.A]
	}
	addTileNEON(&t.sums, &rows, &b[0], axis.Len, axis.A, axis.B)
	return true
}

// addTileNEON adds rows[i][k·aStep] · b[k·bStep + j] to sums[i][j], for each k below depth.
//
//go:noescape
func addTileNEON(sums *[portableHeight][portableWidth]float32, rows *[portableHeight]*float32, b *float32, depth, aStep, bStep int)
