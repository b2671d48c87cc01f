package op

import (
	"fmt"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type largestComponent struct{ Target }

func (*largestComponent) traits() trait { return takesVolumes }

func (*largestComponent) output(in sample.Field) (tensor.Type, error) {
	if m, err := maskOf(in); err != nil {
		return in.Type, err
	} else if in.Type.DType.IsFloat() && m.channels != 1 {
		return in.Type, fmt.Errorf("needs class numbers, but %v looks like a score for each class; put argmax before it", in.Type)
	}
	return in.Type, nil
}

// maskOf takes whole numbers on three axes for a volume, unless the last is a single channel. Class numbers have no other use for it.
func maskOf(in sample.Field) (image, error) {
	shape := in.Type.Shape
	in.Volume = in.Volume || len(shape) == 3 && shape.Last() != 1 && !in.Type.DType.IsFloat()
	return spaceOf(in)
}

func (*largestComponent) outputRange(_ site, in sample.Range) sample.Range { return in.Including(0, 0) }

// newNode compares elements by their bits.
func (*largestComponent) newNode(in sample.Field) node {
	switch in.Type.DType.Size() {
	case 1:
		return &componentNode[uint8]{field: in}
	case 2:
		return &componentNode[uint16]{field: in}
	case 4:
		return &componentNode[uint32]{field: in}
	}
	return &componentNode[int64]{field: in}
}

// componentNode floods each part to measure it, and then the largest of each class again to mark them. Pixels that share
// a corner are connected, as in scikit-image and nnU-Net. Of parts that are equally large, the first is kept.
type componentNode[T uint8 | uint16 | uint32 | int64] struct {
	field   sample.Field
	mask    image
	classes []T
	marks   []uint64 // a bit for each element
	largest map[classKey[T]]component
	// The stretches of rows that the flood has reached, and those that it will go on from next.
	front, next []stretch
}

type classKey[T any] struct {
	channel int
	class   T
}

type component struct{ first, pixels int }

type stretch struct{ row, from, to int32 }

func (c *componentNode[T]) bind(b binding) (err error) {
	c.field.Type = b.in.Type
	if c.mask, err = maskOf(c.field); err != nil {
		return err
	}
	c.classes = tensor.View[T](b.in.materialize().Data)
	c.marks = sample.Zeroed(c.marks, len(c.classes)/64+1)
	if clear(c.largest); c.largest == nil {
		c.largest = map[classKey[T]]component{}
	}
	for i, class := range c.classes {
		if class != 0 && !c.marked(i) {
			if key, pixels := (classKey[T]{i % c.mask.channels, class}), c.flood(i); pixels > c.largest[key].pixels {
				c.largest[key] = component{i, pixels}
			}
		}
	}
	clear(c.marks)
	for _, kept := range c.largest {
		c.flood(kept.first)
	}
	return nil
}

func (c *componentNode[T]) marked(i int) bool { return c.marks[i/64]>>(i%64)&1 != 0 }

// flood marks the part that an element belongs to, and counts its pixels. It goes breadth first, which needs little memory.
func (c *componentNode[T]) flood(first int) (pixels int) {
	m, class := c.mask, c.classes[first]
	channel := first % m.channels
	// reach marks the whole of each unmarked stretch of the class that meets some columns of a row.
	reach := func(row, from, to int) {
		start := m.at(row, 0) + channel
		belongs := func(x int) bool { return c.classes[start+x*m.channels] == class }
		for x := max(from, 0); x < min(to, m.width); x++ {
			if !belongs(x) || c.marked(start+x*m.channels) {
				continue
			}
			for x > 0 && belongs(x-1) {
				x--
			}
			left := x
			for ; x < m.width && belongs(x); x++ {
				i := start + x*m.channels
				c.marks[i/64] |= 1 << (i % 64)
			}
			c.next, pixels = append(c.next, stretch{int32(row), int32(left), int32(x)}), pixels+x-left
		}
	}
	pixel := first / m.channels
	for reach(pixel/m.width, pixel%m.width, pixel%m.width+1); len(c.next) > 0; {
		c.front, c.next = c.next, c.front[:0]
		for _, s := range c.front {
			z, y := int(s.row)/m.height, int(s.row)%m.height
			for plane := max(z-1, 0); plane < min(z+2, m.depth); plane++ {
				for row := max(y-1, 0); row < min(y+2, m.height); row++ {
					if plane != z || row != y {
						reach(plane*m.height+row, int(s.from)-1, int(s.to)+1)
					}
				}
			}
		}
	}
	return pixels
}

func (c *componentNode[T]) read(dst []byte, from int) []byte {
	kept := tensor.View[T](dst)
	for i := range kept {
		if kept[i] = 0; c.marked(from + i) {
			kept[i] = c.classes[from+i]
		}
	}
	return dst
}
