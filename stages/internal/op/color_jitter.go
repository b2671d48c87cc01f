package op

import (
	"github.com/pipe/pipe/internal/kernel/adjust"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type colorJitter struct {
	Brightness float64 `spec:"brightness" default:"0" min:"0" doc:"Every value is multiplied by a factor that lies at most this far from 1, and is not negative."`
	Contrast   float64 `spec:"contrast" default:"0" min:"0" doc:"The same, for each value's distance from the picture's mean grey."`
	Saturation float64 `spec:"saturation" default:"0" min:"0" doc:"The same, for each value's distance from its pixel's grey."`
	Hue        float64 `spec:"hue" default:"0" min:"0" max:"0.5" doc:"The greatest turn of the hue in either direction, as a share of the colour wheel."`
	Chance
	Target

	white float64 // set on the copy that a field uses
}

func (*colorJitter) traits() trait { return isRandom }

func (j *colorJitter) prepare(s site) bool {
	if in := s.step.in; isClassNumbers(in) {
		s.compiler.Faults.Errorf(s.op.At("field"), "color_jitter would change the class numbers of %q; leave it out of field", in.Name)
		return false
	}
	own := *j
	own.white, s.step.op = s.findWhite(), &own
	return own.white > 0
}

func (*colorJitter) output(in sample.Field) (tensor.Type, error) { return samePicture(in.Type) }

func (j *colorJitter) outputRange(_ site, in sample.Range) sample.Range {
	return pictureRange(in, j.white)
}

func (j *colorJitter) newNode(in sample.Field) node {
	return &jitterNode{canvas: newCanvas(in, j.white), options: j}
}

// jitter is one of color_jitter's four changes, with the amount that was drawn for it.
type jitter struct {
	apply  func(*adjust.Picture, float64) // nil if the change is switched off
	amount float64
}

// draw gives the changes in a random order.
func (j *colorJitter) draw(key random.Key) (changes [4]jitter) {
	for i, kind := range [...]struct {
		apply                func(*adjust.Picture, float64)
		spread, none, lowest float64
	}{
		{(*adjust.Picture).Brightness, j.Brightness, 1, 0},
		{(*adjust.Picture).Contrast, j.Contrast, 1, 0},
		{(*adjust.Picture).Saturation, j.Saturation, 1, 0},
		{(*adjust.Picture).Hue, j.Hue, 0, -0.5},
	} {
		if kind.spread > 0 {
			changes[i] = jitter{kind.apply, uniform(max(kind.none-kind.spread, kind.lowest), kind.none+kind.spread, key.With(i))}
		}
		other := between(0, i, key.With(i).Float64(1))
		changes[i], changes[other] = changes[other], changes[i]
	}
	return changes
}

type jitterNode struct {
	canvas
	options *colorJitter
}

func (n *jitterNode) bind(b binding) error {
	n.load(b.in)
	for _, change := range n.options.draw(b.key) {
		if change.apply != nil {
			change.apply(&n.picture, change.amount)
		}
	}
	n.save(b.out)
	return nil
}
