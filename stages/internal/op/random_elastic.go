package op

import (
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomElastic struct {
	Sigma float64 `spec:"sigma,required" min:"0" max:"100000" doc:"Standard deviation of the grid points' shifts, in pixels."`
	Grid  int     `spec:"grid" default:"3" min:"2" max:"256" doc:"Number of grid points along each side."`
	Warping
	Chance
	Target
}

func (*randomElastic) traits() trait { return isRandom | isGeometric | needsSameSize | takesVolumes }

func (e *randomElastic) newNode(in sample.Field) node {
	if in.Volume {
		return e.newVolumeWarp(in, &elasticVolume{options: e})
	}
	return e.newWarp(in, &elasticField{options: e, points: make([]float32, e.Grid)})
}

// elasticField shifts the points of a coarse grid at random, and every pixel by a bicubic blend of them.
type elasticField struct {
	options *randomElastic
	image   image
	points  []float32
	lines   [2][]float32 // each is [grid, width]: the vertical shifts, and the shifted columns, along each row of the grid
}

func (b *elasticField) draw(m image, key random.Key) {
	b.image = m
	grid := b.options.Grid
	for direction := range b.lines {
		lines := b.lines[direction][:0]
		for row := range grid {
			for i := range b.points {
				b.points[i] = float32(b.options.Sigma * key.With(direction).Normal(row*grid+i))
			}
			for x := range m.width {
				at, w := spline(x, m.width, grid)
				shift := w[0]*b.points[at[0]] + w[1]*b.points[at[1]] + w[2]*b.points[at[2]] + w[3]*b.points[at[3]]
				lines = append(lines, shift+float32(direction*x))
			}
		}
		b.lines[direction] = lines
	}
}

func (b *elasticField) locate(ys, xs []float32, y int, columns []float32) {
	at, w := spline(y, b.image.height, b.options.Grid)
	for direction, places := range [2][]float32{ys, xs} {
		blendLines(places, b.lines[direction][int(columns[0]):], b.image.width, at, w)
	}
	vec.ScaleAdd(ys, ys, 1, float32(y))
}

// elasticVolume is an elasticField in three dimensions. Each plane blends the grid's own planes once, for all its rows.
type elasticVolume struct {
	options *randomElastic
	volume  image
	key     random.Key
	plane   int          // which lines are for
	lines   [3][]float32 // each is [grid, width]: the shifts along one axis, in each row of the grid
	points  []float32
}

func (b *elasticVolume) draw(m image, key random.Key) { b.volume, b.key, b.plane = m, key, -1 }

func (b *elasticVolume) blendPlane(z int) {
	grid := b.options.Grid
	planes, shares := spline(z, b.volume.depth, grid)
	for direction := range b.lines {
		lines := b.lines[direction][:0]
		for row := range grid {
			b.points = sample.Zeroed(b.points, grid)
			for i := range b.points {
				for j, plane := range planes {
					b.points[i] += shares[j] * float32(b.options.Sigma*b.key.With(direction).Normal((plane*grid+row)*grid+i))
				}
			}
			for x := range b.volume.width {
				at, w := spline(x, b.volume.width, grid)
				lines = append(lines, w[0]*b.points[at[0]]+w[1]*b.points[at[1]]+w[2]*b.points[at[2]]+w[3]*b.points[at[3]])
			}
		}
		b.lines[direction] = lines
	}
	b.plane = z
}

func (b *elasticVolume) locate(places *[3][]float32, z, y int, columns []float32) {
	if z != b.plane {
		b.blendPlane(z)
	}
	at, w := spline(y, b.volume.height, b.options.Grid)
	for direction, lines := range b.lines {
		blendLines(places[direction], lines[int(columns[0]):], b.volume.width, at, w)
	}
	vec.ScaleAdd(places[0], places[0], 1, float32(z))
	vec.ScaleAdd(places[1], places[1], 1, float32(y))
	for i, x := range columns {
		places[2][i] += x
	}
}

// blendLines gives the weighted sum of four lines. It is a running mean: each line moves it by that line's share of the
// weight so far. The middle two outweigh the rest.
func blendLines(sum, lines []float32, width int, at [4]int, w [4]float32) {
	vec.Lerp(sum, lines[at[1]*width:], lines[at[2]*width:], w[2]/(w[1]+w[2]))
	vec.Lerp(sum, sum, lines[at[0]*width:], w[0]/(w[0]+w[1]+w[2]))
	vec.Lerp(sum, sum, lines[at[3]*width:], w[3])
}

// spline gives the grid points around pixel i of n, and their Catmull-Rom weights. The grid's ends are the image's.
func spline(i, n, grid int) (points [4]int, weights [4]float32) {
	place := float32(i) * float32(grid-1) / float32(max(n-1, 1))
	cell := int(place)
	for j := range points {
		points[j] = min(max(cell-1+j, 0), grid-1)
	}
	t := place - float32(cell)
	return points, [4]float32{((2-t)*t - 1) * t / 2, ((3*t-5)*t*t + 2) / 2, ((4-3*t)*t + 1) * t / 2, (t - 1) * t * t / 2}
}
