package vec

// Rows describes a move of at least one row, between memory that does not overlap. Strides count elements.
type Rows struct{ Count, Width, DstStride, SrcStride int }

// extent is the number of elements from the start of the first row to the end of the last.
func extent(rows, width, stride int) int { return (rows-1)*stride + width }

// CopyRows copies rows. With a source stride of 0 it repeats one.
func (k *Kernels) CopyRows(dst, src []float32, r Rows) {
	dst, src = first(dst, extent(r.Count, r.Width, r.DstStride)), first(src, extent(r.Count, r.Width, r.SrcStride))
	k.copyRows(dst, src, r.Count, r.Width, r.DstStride, r.SrcStride)
}

// FillRows fills each row of dst with the first element of that row of src.
func (k *Kernels) FillRows(dst, src []float32, r Rows) {
	dst, src = first(dst, extent(r.Count, r.Width, r.DstStride)), first(src, extent(r.Count, 1, r.SrcStride))
	k.fillRows(dst, src, r.Count, r.Width, r.DstStride, r.SrcStride)
}

// Transpose makes each row of src a column of dst.
func (k *Kernels) Transpose(dst, src []float32, r Rows) {
	dst, src = first(dst, extent(r.Width, r.Count, r.DstStride)), first(src, extent(r.Count, r.Width, r.SrcStride))
	k.transpose(dst, src, r.Count, r.Width, r.DstStride, r.SrcStride)
}

func copyRowsGo(dst, src []float32, rows, width, dstStride, srcStride int) {
	for row := range rows {
		copy(dst[row*dstStride:][:width], src[row*srcStride:])
	}
}

func fillRowsGo(dst, src []float32, rows, width, dstStride, srcStride int) {
	for row := range rows {
		fillGo(dst[row*dstStride:][:width], src[row*srcStride])
	}
}

func transposeGo(dst, src []float32, rows, width, dstStride, srcStride int) {
	for row := range rows {
		for column, v := range src[row*srcStride:][:width] {
			dst[column*dstStride+row] = v
		}
	}
}
