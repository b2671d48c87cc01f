package op

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/resample"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Sampling is the option of the random ops that make pixels which lie between those of their input.
type Sampling struct {
	Nearest schema.List[string] `spec:"nearest" doc:"Fields that take the nearest pixel and keep their type, as mask and label do. The others are blended, to float32."`
}

func (s Sampling) blends(field string) bool {
	return !holdsClasses(field) && !slices.Contains(s.Nearest, field)
}

// sampled is the type of a field once it has been resampled, at the same size.
func (s Sampling) sampled(in sample.Field) tensor.Type {
	if s.blends(in.Name) {
		return asFloats(in.Type)
	}
	return in.Type
}

func (s Sampling) prepare(at site) bool {
	for i, name := range s.Nearest {
		at.checkListed(at.At("nearest").Item(i), name)
	}
	return true
}

// axis maps the pixels of the result onto an interval, centre to centre.
// It computes in float32, as TensorFlow does, so that pixels on a boundary fall to the same side.
type axis struct {
	interval
	scale float32
}

func newAxis(from interval, to int) axis { return axis{from, float32(from.n) / float32(to)} }

func (a axis) nearest(i int) int { return a.first + min(int((float32(i)+0.5)*a.scale), a.n-1) }

func (a axis) tap(i int) resample.Tap {
	at := float64(float32((float32(i)+0.5)*a.scale) - 0.5)
	floor := math.Floor(at)
	left, right := min(max(int(floor), 0), a.n-1), min(int(math.Ceil(at)), a.n-1)
	return resample.Tap{Left: int32(a.first + left), Right: int32(a.first + right), Weight: float32(at - floor)}
}

// stretch is the base of the nodes that scale a window of an image. They plan for the columns that are asked
// for, and keep the latest rows, since neighbouring rows of the result share them.
type stretch struct {
	rows
	window window
	ys, xs axis
	asked  interval // columns of the result that the plan is for
	needed interval // columns of the input that those need
	kept   [2]keptRow
}

type keptRow struct {
	y    int
	data sample.Scratch
}

func newStretch(blend bool, w window) node {
	if blend {
		return &bilinear{stretch: stretch{window: w}}
	}
	return &nearest{stretch: stretch{window: w}}
}

func (s *stretch) start(b binding, maker rowMaker) {
	s.rows.start(b, maker)
	ys, xs := s.window(s.from, b.key)
	s.ys, s.xs, s.asked = newAxis(ys, s.to.height), newAxis(xs, s.to.width), interval{}
}

// replan reports whether dst, from column x on, is another range of columns than the latest.
func (s *stretch) replan(dst []byte, x int) bool {
	asked := interval{x, len(dst) / s.to.pixel()}
	if asked == s.asked {
		return false
	}
	s.asked, s.kept[0].y, s.kept[1].y = asked, -1, -1
	return true
}

type nearest struct {
	stretch
	pixels []int32
	pick   resample.Pick
}

func (n *nearest) bind(b binding) error {
	n.start(b, n)
	return nil
}

func (n *nearest) row(dst []byte, y, x int) []byte {
	if n.replan(dst, x) {
		first := n.xs.nearest(x)
		n.pixels = n.pixels[:0]
		for i := range n.asked.n {
			n.pixels = append(n.pixels, int32(n.xs.nearest(x+i)-first))
		}
		n.needed = interval{first, int(n.pixels[len(n.pixels)-1]) + 1}
		n.pick.Plan(isa.Best(), n.pixels, n.needed.n, n.from.pixel())
	}
	kept := &n.kept[0]
	picked := kept.data.Bytes(len(dst))
	if y = n.ys.nearest(y); y != kept.y {
		kept.y = y
		n.pick.Row(picked, n.in.span(n.from.at(y, n.needed.first), n.needed.n*n.from.channels))
	}
	return picked
}

type bilinear struct {
	stretch
	taps  []resample.Tap
	blend resample.Blend
}

func (l *bilinear) bind(b binding) error {
	l.start(b, l)
	return nil
}

func (l *bilinear) row(dst []byte, y, x int) []byte {
	if l.replan(dst, x) {
		first := l.xs.tap(x).Left
		l.taps = l.taps[:0]
		for i := range l.asked.n {
			tap := l.xs.tap(x + i)
			l.taps = append(l.taps, resample.Tap{Left: tap.Left - first, Right: tap.Right - first, Weight: tap.Weight})
		}
		l.needed = interval{int(first), int(l.taps[len(l.taps)-1].Right) + 1}
		l.blend.Plan(isa.Best(), l.taps, l.needed.n, l.from.channels)
	}
	tap := l.ys.tap(y)
	vec.Lerp(tensor.View[float32](dst), l.blended(int(tap.Left)), l.blended(int(tap.Right)), tap.Weight)
	return dst
}

// blended gives a row of the input at the result's width. Neighbouring rows never share a place.
func (l *bilinear) blended(y int) []float32 {
	kept := &l.kept[y%2]
	values := kept.data.Floats(l.asked.n * l.to.channels)
	if y != kept.y {
		kept.y = y
		l.blend.Row(values, l.in.floats(l.from.at(y, l.needed.first), l.needed.n*l.from.channels))
	}
	return values
}
