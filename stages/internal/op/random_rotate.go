package op

import (
	"math"

	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomRotate struct {
	Degrees float64 `spec:"degrees,required" min:"0" max:"360" doc:"The greatest angle, in either direction. A volume turns about each of its axes by an angle of its own."`
	Warping
	Chance
	Target
}

func (*randomRotate) traits() trait { return isRandom | isGeometric | takesVolumes }

func (r *randomRotate) newNode(in sample.Field) node {
	if in.Volume {
		return r.newVolumeWarp(in, &volumeRotation{degrees: r.Degrees})
	}
	return r.newWarp(in, &rotation{degrees: r.Degrees})
}

type rotation struct {
	degrees          float64
	sin, cos         float64
	centreY, centreX float64
}

func (r *rotation) draw(m image, key random.Key) {
	r.sin, r.cos = math.Sincos((2*key.Float64(0) - 1) * r.degrees * math.Pi / 180)
	r.centreY, r.centreX = float64(m.height-1)/2, float64(m.width-1)/2
}

func (r *rotation) locate(ys, xs []float32, y int, columns []float32) {
	dy := float64(y) - r.centreY
	vec.ScaleAdd(ys, columns, float32(r.sin), float32(r.centreY+dy*r.cos-r.centreX*r.sin))
	vec.ScaleAdd(xs, columns, float32(r.cos), float32(r.centreX-dy*r.sin-r.centreX*r.cos))
}

type volumeRotation struct {
	degrees float64
	matrix  [3][3]float64
	centre  [3]float64
}

func (r *volumeRotation) draw(m image, key random.Key) {
	r.centre = [3]float64{float64(m.depth-1) / 2, float64(m.height-1) / 2, float64(m.width-1) / 2}
	r.matrix = [3][3]float64{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}
	for about := range 3 {
		sin, cos := math.Sincos((2*key.Float64(about) - 1) * r.degrees * math.Pi / 180)
		a, b := &r.matrix[(about+1)%3], &r.matrix[(about+2)%3]
		for i := range a {
			a[i], b[i] = cos*a[i]+sin*b[i], cos*b[i]-sin*a[i]
		}
	}
}

func (r *volumeRotation) locate(places *[3][]float32, z, y int, columns []float32) {
	for axis, row := range r.matrix {
		start := r.centre[axis] + row[0]*(float64(z)-r.centre[0]) + row[1]*(float64(y)-r.centre[1]) - row[2]*r.centre[2]
		vec.ScaleAdd(places[axis], columns, float32(row[2]), float32(start))
	}
}
