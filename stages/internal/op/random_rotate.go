package op

import (
	"math"

	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomRotate struct {
	Degrees float64 `spec:"degrees,required" min:"0" max:"360" doc:"The greatest angle, in either direction."`
	Warping
	Chance
	Target
}

func (*randomRotate) traits() trait { return isRandom | isGeometric }

func (r *randomRotate) newNode(in sample.Field) node {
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
