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
func (*largestComponent) newNode(in sample.Field) node                     { return &componentNode{field: in} }

// componentNode finds connected parts by union-find over runs, which are stretches of a row that hold one class. Pixels
// that share a corner are connected, as in scikit-image and nnU-Net. Of parts that are equally large, the first is kept.
type componentNode struct {
	precomputed
	field   sample.Field
	runs    []pixelRun
	rows    []int // the first run of each row, and then the number of runs
	largest map[float64]int
	result  sample.Scratch
}

type pixelRun struct {
	from, to int32 // columns
	parent   int   // the first run of its part, or one nearer to that
	pixels   int   // in the part, if this is its first run
	class    float64
}

func (c *componentNode) bind(b binding) error {
	c.field.Type = b.in.Type
	m, err := maskOf(c.field)
	if err != nil {
		return err
	}
	result := c.result.Bytes(b.in.Bytes())
	copy(result, b.in.materialize().Data)
	for channel := range m.channels {
		c.findRuns(b.in, m, channel)
		c.findLargest()
		for row := range m.depth * m.height {
			for i := c.rows[row]; i < c.rows[row+1]; i++ {
				if r := c.runs[i]; c.root(i) != c.largest[r.class] {
					for x := r.from; x < r.to; x++ {
						clear(result[(m.at(row, int(x))+channel)*m.size:][:m.size])
					}
				}
			}
		}
	}
	c.set(b.out, result)
	return nil
}

func (c *componentNode) findRuns(in *Value, m image, channel int) {
	c.runs, c.rows = c.runs[:0], append(c.rows[:0], 0)
	for row := range m.depth * m.height {
		values := tensor.View[float64](in.spanAs(tensor.Float64, m.at(row, 0), m.width*m.channels))
		for x := 0; x < m.width; {
			from, class := x, values[x*m.channels+channel]
			for x++; x < m.width && values[x*m.channels+channel] == class; {
				x++
			}
			if class > 0 || class < 0 { // NaN is left as it is.
				c.runs = append(c.runs, pixelRun{int32(from), int32(x), len(c.runs), x - from, class})
			}
		}
		c.rows = append(c.rows, len(c.runs))
		y := row % m.height
		if y > 0 {
			c.joinRows(row, row-1)
		}
		for other := max(y-1, 0); row >= m.height && other <= min(y+1, m.height-1); other++ {
			c.joinRows(row, row-m.height+other-y)
		}
	}
}

// joinRows joins the runs of a row with those of the same class that they touch in another.
func (c *componentNode) joinRows(row, other int) {
	first := c.rows[other]
	for i := c.rows[row]; i < c.rows[row+1]; i++ {
		for first < c.rows[other+1] && c.runs[first].to < c.runs[i].from {
			first++
		}
		for j := first; j < c.rows[other+1] && c.runs[j].from <= c.runs[i].to; j++ {
			if a, b := c.root(i), c.root(j); a != b && c.runs[i].class == c.runs[j].class {
				a, b = min(a, b), max(a, b)
				c.runs[b].parent, c.runs[a].pixels = a, c.runs[a].pixels+c.runs[b].pixels
			}
		}
	}
}

func (c *componentNode) root(i int) int {
	for c.runs[i].parent != i {
		c.runs[i].parent = c.runs[c.runs[i].parent].parent
		i = c.runs[i].parent
	}
	return i
}

func (c *componentNode) findLargest() {
	if clear(c.largest); c.largest == nil {
		c.largest = map[float64]int{}
	}
	for i, r := range c.runs {
		if best, found := c.largest[r.class]; r.parent == i && (!found || r.pixels > c.runs[best].pixels) {
			c.largest[r.class] = i
		}
	}
}
