package op

import (
	"slices"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randAugment struct {
	Count     int                 `spec:"count" default:"2" min:"0" max:"100" doc:"How many changes are made to each image, one after the other."`
	Magnitude int                 `spec:"magnitude" default:"9" min:"0" max:"30" doc:"The strength of every change."`
	Nearest   schema.List[string] `spec:"nearest" doc:"Fields that are only moved, and keep their values and type; mask and label always are."`
	Padding
	Chance
	Target

	white float64 // set on the copy that a field uses; 0 if the field is only moved
}

func (*randAugment) traits() trait { return isRandom | isGeometric }

func (r *randAugment) onlyMoves(field string) bool {
	return sample.HoldsClasses(field) || slices.Contains(r.Nearest, field)
}

func (r *randAugment) prepare(s site) bool {
	r.Fill.checkNames(s)
	Sampling{r.Nearest}.prepare(s)
	if r.onlyMoves(s.step.in.Name) {
		return true
	}
	own := *r
	own.white, s.step.op = s.findWhite(), &own
	return own.white > 0
}

func (r *randAugment) output(in sample.Field) (tensor.Type, error) {
	output := samePicture
	if r.onlyMoves(in.Name) {
		output = sameImage
	}
	out, err := output(in.Type)
	if err != nil {
		return out, err
	}
	return out, r.Fill.checkType(in.Name, out.DType)
}

func (r *randAugment) outputRange(s site, in sample.Range) sample.Range {
	if r.white > 0 {
		in = pictureRange(in, r.white)
	}
	return r.Padding.outputRange(s, in)
}

func (r *randAugment) newNode(in sample.Field) node {
	m := mover{fill: r.Fill.of(in.Name)}
	if r.onlyMoves(in.Name) {
		return &augmentMaskNode{options: r, mover: m}
	}
	return &augmentNode{canvas: newCanvas(in, r.white), options: r, mover: m}
}

// draw gives change number i, and its strength from -1 to 1.
func (r *randAugment) draw(key random.Key, i int) (augmentation, float64) {
	key, strength := key.With(i), float64(r.Magnitude)/30
	if key.Float64(1) < 0.5 {
		strength = -strength
	}
	return augmentations[between(0, len(augmentations)-1, key.Float64(0))], strength
}

type augmentNode struct {
	canvas
	options *randAugment
	mover   mover
}

func (n *augmentNode) bind(b binding) error {
	n.load(b.in)
	n.mover.start(asFloats(b.in.Type))
	for i := range n.options.Count {
		switch change, strength := n.options.draw(b.key, i); {
		case change.recolour != nil:
			change.recolour(&n.picture, strength)
		case change.move != nil:
			n.use(tensor.View[float32](n.mover.move(tensor.Bytes(n.values), change.move(n.image, strength))))
		}
	}
	n.save(b.out)
	return nil
}

// augmentMaskNode makes the same moves as an augmentNode, and none of its other changes.
type augmentMaskNode struct {
	precomputed
	options *randAugment
	mover   mover
}

func (n *augmentMaskNode) bind(b binding) error {
	data := b.in.materialize().Data
	n.mover.start(b.in.Type)
	for i := range n.options.Count {
		if change, strength := n.options.draw(b.key, i); change.move != nil {
			data = n.mover.move(data, change.move(n.mover.image, strength))
		}
	}
	n.set(b.out, data)
	return nil
}
