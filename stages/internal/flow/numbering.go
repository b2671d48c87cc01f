package flow

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/pipe/pipe/stages/internal/source"
)

// An element's index tells its sample from all others, and rises in the order of the source:
//
//   - A source numbers its samples from 0.
//   - The parts of a concat or a mix take one range of numbers after another.
//   - A pair of a zip has the index of one of its members, and a window that of its first.
//   - Piece k of sample i, from unbatch or patches, has the index i·stride + k.
//
// Where a count is not known in advance, its range is simply larger than it can be.
const (
	streamSpan = 1 << 32
	mostPieces = 1 << 20
)

// stride is the numbers that each sample's pieces take.
type stride struct {
	n     int
	exact bool // whether each sample has that many pieces
}

// Stride is the numbers that the pieces of one sample of the source take.
func (p *Plan) Stride() int {
	product := 1
	for _, s := range p.strides {
		product = boundedProduct(product, s.n)
	}
	return product
}

// Pieces is the number of samples that the stages make of each sample of the source, or Unknown.
func (p *Plan) Pieces() int {
	if slices.ContainsFunc(p.strides, func(s stride) bool { return !s.exact }) {
		return source.Unknown
	}
	return p.Stride()
}

// boundedProduct stops at the largest int.
func boundedProduct(a, b int) int {
	if b > 0 && a > math.MaxInt/b {
		return math.MaxInt
	}
	return a * b
}

// span is greater than every index, once the sources have been prepared. It stops at the largest int.
func (p *Plan) span() int {
	span := p.Source.Info().Len
	switch c := p.combined; {
	case c != nil && c.zipped:
		span = c.parts[c.lead].span()
	case c != nil:
		span = c.first(len(c.parts))
	case p.Scans():
		span = streamSpan
	}
	return boundedProduct(max(span, 0), p.Stride())
}

// CheckSpan refuses a plan whose samples cannot all have an index of their own.
func (p *Plan) CheckSpan() error {
	if p.span() == math.MaxInt {
		return fmt.Errorf("data.%s: its samples are too many to number; give the axes that unbatch splits one length first", p.Name)
	}
	return nil
}

// first gives the least index of a part's samples.
func (c *combined) first(part int) (index int) {
	for i := range part {
		index += min(c.parts[i].span(), math.MaxInt-index)
	}
	return index
}

// firsts gives first for each part.
func (c *combined) firsts() []int {
	firsts := make([]int, len(c.parts))
	for i := range firsts {
		firsts[i] = c.first(i)
	}
	return firsts
}

// PartOf finds the last part whose first index is not above an index.
func PartOf(firsts []int, index int) int {
	next, _ := slices.BinarySearch(firsts, index+1)
	return next - 1
}

// Firsts gives the least index of each part of a concat or a mix, before any stage cuts samples into pieces.
func (p *Plan) Firsts() []int { return p.combined.firsts() }

// Scans reports whether any source can only be read in order.
func (p *Plan) Scans() bool {
	_, scanned := p.Source.(source.Stream)
	return scanned || p.combined != nil && slices.ContainsFunc(p.combined.parts, func(part Plan) bool { return part.Scans() })
}

// indexed reports whether an index stands for the same sample in every pass, and the indices are few enough for a table.
func (p *Plan) indexed() bool {
	return !p.Scans() && !p.regrouped && p.Pieces() != source.Unknown &&
		(p.combined == nil || !slices.ContainsFunc(p.combined.parts, func(part Plan) bool { return !part.indexed() }))
}

// SampleName gives the source's name for a sample, or else its index. A piece is named like cat.jpg#2.
func (p *Plan) SampleName(index int) string { return p.nameAt(len(p.strides), index) }

// nameAt names a sample that has passed only the first few of the stages that cut samples into pieces.
func (p *Plan) nameAt(cuts, index int) string {
	c := p.combined
	switch namer, named := p.Source.(source.Namer); {
	case cuts > 0:
		n := p.strides[cuts-1].n
		return p.nameAt(cuts-1, index/n) + "#" + strconv.Itoa(index%n)
	case named:
		return namer.Name(index)
	case c == nil:
		return strconv.Itoa(index)
	case c.zipped:
		return c.parts[c.lead].SampleName(index)
	}
	firsts := c.firsts()
	i := PartOf(firsts, index)
	part, own := &c.parts[i], index-firsts[i]
	switch name := part.SampleName(own); {
	case part.Named():
		return name
	case name == strconv.Itoa(own) && firsts[i] < streamSpan && !slices.ContainsFunc(c.parts, func(part Plan) bool { return part.Derived() }):
		return strconv.Itoa(index)
	default:
		return fmt.Sprintf("%s of part %d", name, i)
	}
}

// Named reports whether the samples have names, and not just numbers.
func (p *Plan) Named() bool {
	if c := p.combined; c != nil {
		return slices.ContainsFunc(c.parts, func(part Plan) bool { return part.Named() })
	}
	namer, ok := p.Source.(source.Namer)
	return ok && namer.Name(0) != "0"
}
