package flow

import (
	"context"
	"fmt"
	"io"
)

// Take ends each pass after count elements.
func (p *Plan) Take(count int) {
	p.addChoice(fmt.Sprintf("take: %d", count), func(_ *run, in stream) stream { return &take{stream: in, count: count} })
}

type take struct {
	stream
	count, left int
}

func (t *take) start(pass int) {
	t.stream.start(pass)
	t.left = t.count
}

func (t *take) read(dst []element) (int, error) {
	if t.left == 0 {
		return 0, io.EOF
	}
	n, err := t.stream.read(dst[:min(len(dst), t.left)])
	t.left -= n
	return n, err
}

// Skip drops the first count elements of each pass.
func (p *Plan) Skip(count int) {
	p.keepPositions(fmt.Sprintf("skip: %d", count), func(position int) bool { return position >= count })
}

// Shard keeps one element in every count, starting at position index.
func (p *Plan) Shard(count, index int) {
	p.keepPositions(fmt.Sprintf("shard: %d of %d", index, count), func(position int) bool { return position%count == index })
}

func (p *Plan) keepPositions(description string, keeps func(position int) bool) {
	p.addChoice(description, func(_ *run, in stream) stream { return &positionFilter{stream: in, keeps: keeps} })
}

// positionFilter keeps elements by their position in the pass.
type positionFilter struct {
	stream
	keeps    func(position int) bool
	position int
}

func (c *positionFilter) start(pass int) {
	c.stream.start(pass)
	c.position = 0
}

func (c *positionFilter) read(dst []element) (int, error) {
	return readWhere(c.stream, dst, func(element) bool {
		c.position++
		return c.keeps(c.position - 1)
	})
}

// Selector gives a test of samples' indices. It may have to read the source, so it is called when the first sample is wanted.
type Selector func(context.Context) (keeps func(index int) bool, err error)

// Marked selects the samples whose indices are marked. It is nil if marks is.
func Marked(marks func(context.Context) ([]bool, error)) Selector {
	if marks == nil {
		return nil
	}
	return func(ctx context.Context) (func(int) bool, error) {
		marked, err := marks(ctx)
		return func(index int) bool { return index < len(marked) && marked[index] }, err
	}
}

// Select keeps some samples, by their indices.
func (p *Plan) Select(description string, selector Selector) {
	p.addChoice(description, func(r *run, in stream) stream { return &selection{stream: in, run: r, selector: selector} })
}

type selection struct {
	stream
	run      *run
	selector Selector
	keeps    func(index int) bool
}

func (s *selection) read(dst []element) (int, error) {
	if s.keeps == nil {
		keeps, err := s.selector(s.run.ctx)
		if err != nil {
			return 0, err
		}
		s.keeps = keeps
	}
	return readWhere(s.stream, dst, func(e element) bool { return s.keeps(e.index) })
}
