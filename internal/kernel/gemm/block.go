package gemm

// block is one span of the depth in one chunk of a Plan.
type block struct {
	a, b         Matrix
	out          []float32 // the whole result, or a partial sum of it
	offset, col  int       // where the block's result starts in that
	starts, ends bool      // whether it has the first terms of that sum, and the last
}

func (p *Plan) chunks() int { return p.batches * p.parts.Count * p.cols.Count * p.rows.Count }

// block gives a chunk's work at its i-th span of the depth.
func (p *Plan) block(chunk, i int) block {
	rows, cols := p.rows.At(chunk%p.rows.Count), p.cols.At(chunk/p.rows.Count%p.cols.Count)
	chunk /= p.rows.Count * p.cols.Count
	part, batch := chunk%p.parts.Count, chunk/p.parts.Count
	spans := p.parts.At(part)
	a, b, depth := p.a, p.b, p.depth.At(spans.From+i)
	a.Data, b.Data = p.operands.A[batch*p.aBatch:], p.operands.B[batch*p.bBatch:]
	return block{
		a: a.Part(rows, depth), b: b.Part(depth, cols), out: p.parts.Sum(part),
		offset: (batch*a.Rows+rows.From)*b.Cols + cols.From, col: cols.From, starts: i == 0, ends: i == spans.Len-1,
	}
}

// Do runs one chunk of Run. A worker is likely to get the next chunk too, so it looks ahead into that.
func (p *Plan) Do(chunk, worker int) {
	current := p.block(chunk, 0)
	for i := 1; !current.ends; i++ {
		next := p.block(chunk, i)
		p.multiply(&current, &next, worker)
		current = next
	}
	next := p.block((chunk+1)%p.chunks(), 0)
	p.multiply(&current, &next, worker)
}

// multiply computes a block, strip by strip.
func (p *Plan) multiply(this, next *block, worker int) {
	scratch := p.operands.Scratch[worker*p.workerLen():]
	lookahead, packed, strip := NewLookahead(scratch), scratch[LookaheadLen:], scratch[LookaheadLen+p.blockLen():]
	width, depth := PanelWidth(p.level), this.b.Rows
	if held := &p.packed[worker].first; p.packsB && *held != &this.b.Data[0] {
		*held = &this.b.Data[0]
		this.b.PackPanels(p.level, packed)
	}
	strips := SplitBy(this.a.Rows, stripRows, rowUnit)
	for i := range strips.Count {
		rows := strips.At(i)
		a := this.a.Part(rows, Span{Len: depth})
		if p.packsA {
			a = a.Pack(p.level, strip, p.stripStride())
		}
		p.lookAhead(&lookahead, this, next, strips, i)
		perRow, perTerm := a.Steps()
		offset := this.offset + rows.From*p.b.Cols
		product := Product{
			A: a.Data, B: this.b.Data, C: this.out[offset:], Accumulate: !this.starts, Ahead: &lookahead, Prefetch: depth >= longTile,
			Rows: Axis{Len: rows.Len, A: perRow, C: p.b.Cols}, Cols: this.b.Cols,
			Sum: [3]Axis{Once, Once, {Len: depth, A: perTerm, B: this.b.Stride}},
		}
		if this.ends {
			product.Epilogue = p.operands.Epilogue.At(offset, this.col)
		}
		if p.packsB {
			product.B, product.Sum[2].B, product.PanelGap = packed, width, (depth-1)*width
		}
		product.Run(p.level)
	}
}

// lookAhead lists what strip i should prefetch: the strip after it, and its share of the next block of b.
func (p *Plan) lookAhead(l *Lookahead, this, next *block, strips Split, i int) {
	l.Reset()
	if b := next.b; &b.Data[0] != &this.b.Data[0] && p.a.Rows > rowUnit { // Fewer rows give it no time.
		if b.Transposed {
			b = b.Transpose()
		}
		from, to := i*b.Rows/strips.Count, (i+1)*b.Rows/strips.Count
		l.Add(b.Part(Span{from, to - from}, Span{Len: b.Cols}))
	}
	coming, rows := next, Span{Len: min(stripRows, next.a.Rows)}
	if i+1 < strips.Count {
		coming, rows = this, strips.At(i+1)
	}
	l.Add(coming.a.Part(rows, Span{Len: coming.a.Cols}))
	offset, part := coming.offset+rows.From*p.b.Cols, Matrix{Rows: rows.Len, Cols: coming.b.Cols, Stride: p.b.Cols}
	if coming.b.Rows < longTile {
		l.Add(part.In(coming.out[offset:]))
	}
	if coming.ends {
		l.AddOperands(p.operands.Epilogue.Links, offset, part)
	}
	l.Spread(p.level, strips.At(i).Len, this.b.Cols)
}
