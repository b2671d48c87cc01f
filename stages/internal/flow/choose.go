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

// Select keeps the samples whose indices are marked. It asks for the marks when the first sample is wanted.
func (p *Plan) Select(description string, marks func(context.Context) ([]bool, error)) {
	p.addChoice(description, func(r *run, in stream) stream { return &selection{stream: in, run: r, find: marks} })
}

type selection struct {
	stream
	run   *run
	find  func(context.Context) ([]bool, error)
	marks []bool
}

func (s *selection) read(dst []element) (_ int, err error) {
	if s.marks == nil {
		if s.marks, err = s.find(s.run.ctx); err != nil {
			return 0, err
		}
	}
	return readWhere(s.stream, dst, func(e element) bool { return e.index < len(s.marks) && s.marks[e.index] })
}
