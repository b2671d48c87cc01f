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

// Sampling is the option of the random ops that interpolate between pixels.
type Sampling struct {
	Nearest schema.List[string] `spec:"nearest" doc:"Fields to sample by nearest neighbour, keeping their type; mask and label always are. Other fields are interpolated, to float32."`
}

func (s Sampling) interpolates(field string) bool {
	return !sample.HoldsClasses(field) && !slices.Contains(s.Nearest, field)
}

// sampled is the type of a field once it has been resampled, at the same size.
func (s Sampling) sampled(in sample.Field) tensor.Type {
	if s.interpolates(in.Name) {
		return asFloats(in.Type)
	}
	return in.Type
}

func (s Sampling) prepare(at site) bool {
	for i, name := range s.Nearest {
		at.checkListed(at.op.At("nearest").Item(i), name)
	}
	return true
}

// axis maps the pixels of the result onto an interval, centre to centre.
// It computes in float32, as TensorFlow does, so that pixels on a boundary fall to the same side.
type axis struct {
	window interval
	scale  float32
}

func newAxis(from interval, to int) axis { return axis{from, float32(from.n) / float32(to)} }

func (a axis) nearest(i int) int {
	return a.window.first + min(int((float32(i)+0.5)*a.scale), a.window.n-1)
}

// centre gives the position of pixel i of the result, counted from the centre of the interval's first pixel.
func (a axis) centre(i int) float64 { return float64(float32((float32(i)+0.5)*a.scale) - 0.5) }

func (a axis) tap(i int) resample.Tap {
	at := a.centre(i)
	floor := math.Floor(at)
	left, right := min(max(int(floor), 0), a.window.n-1), min(int(math.Ceil(at)), a.window.n-1)
	return resample.Tap{Left: int32(a.window.first + left), Right: int32(a.window.first + right), Weight: float32(at - floor)}
}

// resizeBase is the base of the nodes that scale a window of an image. They compute only the columns that are asked
// for. They cache the latest input rows, since neighbouring rows of the result share them.
type resizeBase struct {
	rowwise
	window     window
	planes     planes
	zs, ys, xs axis
	asked      interval // the columns of the result that the kernel is set up for
	needed     interval // the columns of the input that those depend on
	cached     [4]cachedRow
}

type cachedRow struct {
	y    int
	data sample.Scratch
}

func newResizeNode(blend bool, w window, p planes) node {
	if blend {
		return &bilinearNode{resizeBase: resizeBase{window: w, planes: p}}
	}
	return &nearestNode{resizeBase: resizeBase{window: w, planes: p}}
}

func (s *resizeBase) start(b binding, reader rowReader) {
	s.rowwise.start(b, reader)
	ys, xs := s.window(s.from, b.key)
	s.zs = newAxis(s.planes.of(s.from, b.key), s.to.depth)
	s.ys, s.xs, s.asked = newAxis(ys, s.to.height), newAxis(xs, s.to.width), interval{}
}

// replan reports whether dst, starting at column x, covers other columns than the last read did.
// If so, it drops the cached rows.
func (s *resizeBase) replan(dst []byte, x int) bool {
	asked := interval{x, len(dst) / s.to.pixel()}
	if asked == s.asked {
		return false
	}
	s.asked = asked
	for i := range s.cached {
		s.cached[i].y = -1
	}
	return true
}

type nearestNode struct {
	resizeBase
	pixels []int32
	pick   resample.Pick
}

func (n *nearestNode) bind(b binding) error {
	n.start(b, n)
	return nil
}

func (n *nearestNode) row(dst []byte, y, x int) []byte {
	if n.replan(dst, x) {
		first := n.xs.nearest(x)
		n.pixels = n.pixels[:0]
		for i := range n.asked.n {
			n.pixels = append(n.pixels, int32(n.xs.nearest(x+i)-first))
		}
		n.needed = interval{first, int(n.pixels[len(n.pixels)-1]) + 1}
		n.pick.Plan(isa.Best(), n.pixels, n.needed.n, n.from.pixel())
	}
	cached := &n.cached[0]
	picked := cached.data.Bytes(len(dst))
	if y = n.zs.nearest(n.plane)*n.from.height + n.ys.nearest(y); y != cached.y {
		cached.y = y
		n.pick.Row(picked, n.in.span(n.from.at(y, n.needed.first), n.needed.n*n.from.channels))
	}
	return picked
}

type bilinearNode struct {
	resizeBase
	taps   []resample.Tap
	blend  resample.Blend
	behind sample.Scratch // the row in the second of two planes
}

func (l *bilinearNode) bind(b binding) error {
	l.start(b, l)
	return nil
}

func (l *bilinearNode) row(dst []byte, y, x int) []byte {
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
	out, tap, depth := tensor.View[float32](dst), l.ys.tap(y), resample.Tap{}
	if l.from.volume {
		depth = l.zs.tap(l.plane)
	}
	vec.Lerp(out, l.blended(depth.Left, tap.Left), l.blended(depth.Left, tap.Right), tap.Weight)
	if depth.Right != depth.Left {
		behind := l.behind.Floats(len(out))
		vec.Lerp(behind, l.blended(depth.Right, tap.Left), l.blended(depth.Right, tap.Right), tap.Weight)
		vec.Lerp(out, out, behind, depth.Weight)
	}
	return dst
}

// blended gives a row of the input at the result's width. Even and odd rows and planes are cached apart, so all the
// neighbours fit.
func (l *bilinearNode) blended(plane, row int32) []float32 {
	cached, y := &l.cached[plane%2*2+row%2], int(plane)*l.from.height+int(row)
	values := cached.data.Floats(l.asked.n * l.to.channels)
	if y != cached.y {
		cached.y = y
		l.blend.Row(values, l.in.floats(l.from.at(y, l.needed.first), l.needed.n*l.from.channels))
	}
	return values
}
