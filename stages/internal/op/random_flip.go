package op

import (
	"fmt"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/resample"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomFlip struct {
	Horizontal bool `spec:"horizontal" default:"true" doc:"Whether left and right may swap."`
	Vertical   bool `spec:"vertical" default:"false" doc:"Whether top and bottom may swap."`
	Depth      bool `spec:"depth" default:"false" doc:"Whether the first and the last planes of a volume may swap."`
	Chance
	Target
}

func (*randomFlip) traits() trait { return isRandom | isGeometric | takesVolumes }

func (f *randomFlip) output(in sample.Field) (tensor.Type, error) {
	if f.Depth && !in.Volume {
		return in.Type, fmt.Errorf("has no depth to flip, since %v is not [depth, height, width, channels]; remove depth", in.Type.Shape)
	}
	return sameSpace(in, in.Type)
}

func (f *randomFlip) newNode(sample.Field) node { return &flipNode{options: f} }

type flipNode struct {
	rowwise
	options                     *randomFlip
	horizontal, vertical, depth bool
	reverse                     resample.Pick
	pixels                      []int32 // the order of pixels that reverse is set up for
	pixelSize                   int
}

func (m *flipNode) bind(b binding) error {
	m.start(b, m)
	m.horizontal = m.options.Horizontal && b.key.Float64(0) < 0.5
	m.vertical = m.options.Vertical && b.key.Float64(1) < 0.5
	m.depth = m.options.Depth && b.key.Float64(2) < 0.5
	if !m.horizontal && !m.vertical && !m.depth {
		b.out.data = b.in.data
	}
	return nil
}

func (m *flipNode) row(dst []byte, y, x int) []byte {
	if m.vertical {
		y = m.from.height - 1 - y
	}
	if m.depth {
		y += (m.from.depth - 1 - m.plane) * m.from.height
	} else {
		y += m.plane * m.from.height
	}
	if !m.horizontal {
		return m.in.read(dst, m.from.at(y, x))
	}
	n := len(dst) / m.from.pixel()
	if n != len(m.pixels) || m.from.pixel() != m.pixelSize {
		m.pixels, m.pixelSize = m.pixels[:0], m.from.pixel()
		for i := range n {
			m.pixels = append(m.pixels, int32(n-1-i))
		}
		m.reverse.Plan(isa.Best(), m.pixels, n, m.pixelSize)
	}
	m.reverse.Row(dst, m.in.span(m.from.at(y, m.from.width-x-n), n*m.from.channels))
	return dst
}
