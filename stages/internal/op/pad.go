package op

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// BatchPadding says how a batch stage brings axis 0 of some fields to one length.
type BatchPadding struct {
	Fields  []int     // the first is the one that the field present describes
	Values  []float64 // for each of those
	Lengths []int     // rising
}

// holding gives the least of the lengths that holds n places, or else the greatest.
func (p *BatchPadding) holding(n int) int {
	at, _ := slices.BinarySearch(p.Lengths, n)
	return p.Lengths[min(at, len(p.Lengths)-1)]
}

// CompilePadding gives the chain that pads fields and adds present. It pads for the sample's LongestInBatch, or
// without that as if the sample were alone in its batch.
func (c *Compiler) CompilePadding(p *BatchPadding) Chain {
	chain, present, length := Empty(c.Fields), len(c.Fields), tensor.Unknown
	if len(p.Lengths) == 1 {
		length = p.Lengths[0]
	}
	chain.Kinds = []string{"pad"}
	chain.steps = []step{{op: &markPresent{padding: p}, field: present, source: present, inputs: p.Fields}}
	c.Fields = append(slices.Clone(c.Fields), sample.Field{Name: sample.Present, Type: presentType(length)})
	for i, field := range p.Fields {
		in := c.Fields[field]
		o := &pad{value: p.Values[i], present: present}
		chain.steps = append(chain.steps, step{op: o, field: field, source: field, in: in, inputs: []int{field, present}})
		c.Fields[field].Type.Shape = in.Type.Shape.With(0, length)
		if r, ok := c.Ranges[in.Name]; ok {
			c.Ranges[in.Name] = r.Including(o.value, o.value)
		}
	}
	chain.Out = c.Fields
	return chain
}

// PaddedTo gives the chain's fields for a batch that is padded to a length.
func (c Chain) PaddedTo(length int) ([]sample.Field, error) {
	fields := slices.Clone(c.Out)
	copy(fields, c.In)
	for _, s := range c.steps {
		var err error
		switch in, out := fields[s.source].Type, &fields[s.field].Type; o := s.op.(type) {
		case *markPresent:
			*out = presentType(length)
		case *pad:
			out.Shape = in.Shape.With(0, length)
		case *expression:
			var types []tensor.Type
			for _, input := range s.inputs {
				types = append(types, fields[input].Type)
			}
			*out, err = resultType(&o.Value, types)
		default:
			*out, err = o.output(sample.Field{Name: s.in.Name, Type: in})
		}
		if err != nil {
			return nil, fmt.Errorf("%s of field %q %w", c.Kinds[s.number], s.in.Name, err)
		}
	}
	return fields, nil
}

func presentType(length int) tensor.Type {
	return tensor.Type{DType: tensor.Bool, Shape: tensor.Shape{length}}
}

// markPresent makes the field present, and so chooses the length.
type markPresent struct {
	Target
	padding *BatchPadding
}

func (*markPresent) output(sample.Field) (tensor.Type, error) {
	return presentType(tensor.Unknown), nil
}

func (m *markPresent) newNode(sample.Field) node {
	return &presentNode{padding: m.padding, types: map[int]tensor.Type{}}
}

type presentNode struct {
	padding *BatchPadding
	types   map[int]tensor.Type // by length
	places  int                 // those that are not padding
}

func (n *presentNode) bind(b binding) error {
	longest := b.runner.sample.LongestInBatch
	for _, field := range n.padding.Fields {
		longest = max(longest, b.runner.fields[field].Shape[0])
	}
	length := n.padding.holding(longest)
	if _, known := n.types[length]; !known {
		n.types[length] = presentType(length)
	}
	b.out.Type, n.places = n.types[length], b.runner.fields[n.padding.Fields[0]].Shape[0]
	return nil
}

func (n *presentNode) read(dst []byte, from int) []byte {
	clear(dst)
	for i := range min(n.places-from, len(dst)) {
		dst[i] = 1
	}
	return dst
}

// pad extends a field to the length of present.
type pad struct {
	Target
	value   float64
	present int // that field's index
}

func (*pad) output(in sample.Field) (tensor.Type, error) {
	return tensor.Type{DType: in.Type.DType, Shape: in.Type.Shape.With(0, tensor.Unknown)}, nil
}

func (p *pad) newNode(in sample.Field) node {
	element := tensor.Of([]float64{p.value}).As(in.Type.DType)
	return &padNode{present: p.present, element: element.Data}
}

type padNode struct {
	present int
	element []byte // of padding
	shapes  sample.Shapes
	shape   tensor.Shape // scratch
	in      *Value
}

func (n *padNode) bind(b binding) error {
	length, shape := b.runner.fields[n.present].Shape[0], b.in.Shape
	if shape[0] > length {
		return fmt.Errorf("meets a length of %d, but the greatest of lengths is %d; add a greater one, or cut the field with slice: {stop: %[2]d}", shape[0], length)
	}
	n.shape = append(append(n.shape[:0], length), shape[1:]...)
	n.in, b.out.Type = b.in, tensor.Type{DType: b.in.DType, Shape: n.shapes.Keep(n.shape)}
	return nil
}

func (n *padNode) read(dst []byte, from int) []byte {
	own := min(max(n.in.Bytes()-from*len(n.element), 0), len(dst))
	if own > 0 {
		copyResult(dst[:own], n.in.read(dst[:own], from))
	}
	rest := dst[own:]
	for filled := copy(rest, n.element); filled < len(rest); filled *= 2 {
		copy(rest[filled:], rest[:filled])
	}
	return dst
}
