package op

import (
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Mixup says how a mixup stage blends each sample with its mirror.
type Mixup struct {
	Alpha, Cutmix float64 // of the beta distributions, or 0 for a way that is never chosen
	Probability   float64
	Fields        []int // at least one
	Label         int
	Classes       int // above 1, the label is a class number, which becomes a row of this length
}

// CompileMixup gives the chain that blends fields and their label with those of the sample's Mirror. It must be the
// first in its chain. A sample without a mirror changes only its types.
func (c *Compiler) CompileMixup(m *Mixup) Chain {
	chain := Empty(c.Fields)
	chain.Kinds, c.Fields = []string{"mixup"}, slices.Clone(c.Fields)
	add := func(field int, o Op, inputs ...int) {
		in := c.Fields[field]
		chain.steps = append(chain.steps, step{op: o, field: field, source: field, in: in, inputs: append([]int{field}, inputs...)})
		c.Fields[field].Type, _ = o.output(in)
	}
	draws := mixDraws{m, c.RandomOps}
	for _, field := range m.Fields {
		r := c.Range(c.Fields[field])
		add(field, &mixField{draws: draws, field: field})
		c.setRange(c.Fields[field].Name, r)
	}
	if present := sample.Index(c.Fields, sample.Present); present >= 0 && c.Fields[present].Type.DType == tensor.Bool {
		add(present, &mixPresent{draws: draws, field: present}, m.Fields[0])
	}
	if c.setRange(c.Fields[m.Label].Name, sample.Range{}); m.Classes > 1 {
		c.setRange(c.Fields[m.Label].Name, sample.Range{High: 1, Basis: sample.Bounds})
	}
	add(m.Label, &mixLabel{draws: draws}, m.Fields[0])
	c.RandomOps++
	chain.Out = c.Fields
	return chain
}

// blend is what one batch has drawn.
type blend struct {
	share float32 // of the mirror; 0 if the batch is left alone
	// With cutmix, the mirror gives these rows and columns whole, and nothing else.
	cuts       bool
	rows, cols interval
}

type mixDraws struct {
	*Mixup
	randomIndex int
}

// draw gives the same for each sample of a batch. The shape is that of the first field.
func (m mixDraws) draw(s *sample.Sample, shape tensor.Shape) blend {
	key := s.BatchKey.With(m.randomIndex)
	if s.Mirror == nil || key.Float64(0) >= m.Probability {
		return blend{}
	}
	if m.Cutmix == 0 || m.Alpha > 0 && key.Float64(1) < 0.5 {
		return blend{share: float32(symmetricBeta(m.Alpha, key))}
	}
	// As in the paper, the box has the image's proportions and any centre, and loses what falls outside.
	side := math.Sqrt(symmetricBeta(m.Cutmix, key))
	around := func(length int, unit float64) interval {
		centre, half := int(unit*float64(length)), int(side*float64(length)/2)
		first := max(centre-half, 0)
		return interval{first, min(centre+half, length) - first}
	}
	b := blend{cuts: true, rows: around(shape[0], key.Float64(2)), cols: around(shape[1], key.Float64(3))}
	b.share = float32(float64(b.rows.n*b.cols.n) / float64(max(shape[0]*shape[1], 1)))
	return b
}

// symmetricBeta draws from Beta(alpha, alpha), as X/(X+Y) for two draws from Gamma(alpha). It works on their logarithms,
// because for a small alpha both would underflow.
func symmetricBeta(alpha float64, key random.Key) float64 {
	return 1 / (1 + math.Exp(logOfGamma(alpha, key.With(1))-logOfGamma(alpha, key.With(0))))
}

// logOfGamma draws from Gamma(alpha+1) by the method of Marsaglia and Tsang. Times U^(1/alpha), that is Gamma(alpha).
func logOfGamma(alpha float64, key random.Key) float64 {
	d := alpha + 2.0/3
	for i := 1; ; i += 2 {
		x := key.Normal(i)
		root := 1 + x/math.Sqrt(9*d)
		if v := root * root * root; v > 0 && math.Log(1-key.Float64(i+1)) < x*x/2+d*(1-v+math.Log(v)) {
			return math.Log(d*v) + math.Log(1-key.Float64(0))/max(alpha, 1e-30)
		}
	}
}

// mixField blends one of a Mixup's Fields.
type mixField struct {
	Target
	draws mixDraws
	field int
}

func (*mixField) traits() trait                               { return isRandom }
func (*mixField) output(in sample.Field) (tensor.Type, error) { return colorOutput(in.Type), nil }
func (m *mixField) newNode(sample.Field) node                 { return &mixNode{options: m} }

type mixNode struct {
	pointwise
	options *mixField
	blend   blend
	mirror  Value
	result  floatResult
}

func (n *mixNode) bind(b binding) error {
	s := b.runner.sample
	if n.blend, n.result.dtype = n.options.draws.draw(s, b.in.Shape), b.out.DType; n.blend.share > 0 {
		mirror := s.Mirror[n.options.field]
		if !mirror.Equal(b.in.Type) {
			return fmt.Errorf("is %v, but its mirror's is %v; add a resize or a crop_or_pad", b.in.Type, mirror.Type)
		}
		n.mirror.Type, n.mirror.data = mirror.Type, mirror.Data
	}
	return n.pointwise.bind(b)
}

func (n *mixNode) read(dst []byte, from int) []byte {
	count := len(dst) / n.result.dtype.Size()
	switch {
	case n.blend.share == 0:
		return n.in.spanAs(n.result.dtype, from, count)
	case n.blend.cuts:
		copy(dst, n.in.spanAs(n.result.dtype, from, count))
		n.paste(dst, from, from+count)
		return dst
	}
	values := n.result.floats(dst)
	vec.Lerp(values, n.in.floats(from, count), n.mirror.floats(from, count), n.blend.share)
	return n.result.store(dst, values)
}

// paste copies the part of the box that lies among the elements of dst.
func (n *mixNode) paste(dst []byte, from, to int) {
	m, _ := imageOf(n.in.Type)
	rows, cols, width := n.blend.rows, n.blend.cols, m.width*m.channels
	for y := max(rows.first, from/width); y < rows.first+rows.n && y*width < to; y++ {
		if start, end := max(m.at(y, cols.first), from), min(m.at(y, cols.first+cols.n), to); start < end {
			copy(dst[(start-from)*n.result.dtype.Size():], n.mirror.spanAs(n.result.dtype, start, end-start))
		}
	}
}

// mixPresent marks the places at which either of two blended samples is not padding.
type mixPresent struct {
	Target
	draws mixDraws
	field int
}

func (*mixPresent) traits() trait                               { return isRandom }
func (*mixPresent) output(in sample.Field) (tensor.Type, error) { return in.Type, nil }
func (m *mixPresent) newNode(sample.Field) node                 { return &mixPresentNode{options: m} }

type mixPresentNode struct {
	precomputed
	options *mixPresent
	buffer  sample.Buffer
}

func (n *mixPresentNode) bind(b binding) error {
	draws, s := n.options.draws, b.runner.sample
	b.out.Type = b.in.Type
	present := n.buffer.Make(b.out.Type).Data
	n.set(b.out, present)
	copy(present, b.in.materialize().Data)
	if draws.draw(s, b.runner.fields[draws.Fields[0]].Shape).share > 0 {
		for i, mark := range s.Mirror[n.options.field].Data {
			present[i] |= mark
		}
	}
	return nil
}

// mixLabel gives the label the mirror's share.
type mixLabel struct {
	Target
	draws mixDraws
}

func (*mixLabel) traits() trait { return isRandom }

func (m *mixLabel) output(in sample.Field) (tensor.Type, error) {
	if m.draws.Classes > 1 {
		return tensor.Type{DType: tensor.Float32, Shape: tensor.Shape{m.draws.Classes}}, nil
	}
	return asFloats(in.Type), nil
}

func (m *mixLabel) newNode(in sample.Field) node {
	out, _ := m.output(in)
	return &mixLabelNode{draws: m.draws, result: out}
}

type mixLabelNode struct {
	precomputed
	draws  mixDraws
	result tensor.Type
	mirror Value
	buffer sample.Buffer
}

func (n *mixLabelNode) bind(b binding) error {
	s := b.runner.sample
	share, soft := n.draws.draw(s, b.runner.fields[n.draws.Fields[0]].Shape).share, n.buffer.Make(n.result).Float32s()
	b.out.Type = n.result
	n.set(b.out, n.buffer.Data)
	own := b.in.floats(0, b.in.Shape.Size())
	other := own
	if share > 0 {
		n.mirror.Type, n.mirror.data = s.Mirror[n.draws.Label].Type, s.Mirror[n.draws.Label].Data
		other = n.mirror.floats(0, len(own))
	}
	if n.draws.Classes <= 1 {
		vec.Lerp(soft, own, other, share)
		return nil
	}
	isClass := func(number float32) bool {
		return number >= 0 && number < float32(len(soft)) && number == float32(int(number))
	}
	if !isClass(own[0]) {
		return fmt.Errorf("meets %v, but takes whole numbers from 0 to %d; raise classes, or filter such samples out", own[0], len(soft)-1)
	}
	clear(soft)
	if soft[int(own[0])] = 1; other[0] != own[0] && isClass(other[0]) { // The mirror reports its own label.
		soft[int(own[0])], soft[int(other[0])] = 1-share, share
	}
	return nil
}
