package op

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/kernel/feed"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type oneHot struct {
	Classes int `spec:"classes,required" min:"1" doc:"Number of classes. A number outside them gives a row of zeros."`
	Target

	unchecked *schema.Place // the op's place, on a dataset's copy whose numbers may lie outside the classes
}

func (o *oneHot) output(in sample.Field) (tensor.Type, error) {
	shape := in.Type.Shape
	if len(shape) > 0 && shape.Last() == 1 {
		shape = shape[:len(shape)-1]
	}
	return tensor.Type{DType: tensor.Float32, Shape: slices.Concat(shape, []int{o.Classes})}, nil
}

// outputRange also decides whether the samples have to be checked, which they need not if their range tells.
func (o *oneHot) outputRange(s site, in sample.Range) sample.Range {
	own, last := *o, float64(o.Classes-1)
	switch inside := in.Low >= 0 && in.High <= last; {
	case in.Basis == sample.Exact && !inside:
		s.compiler.Faults.NamedWarnf(warning.OutsideClasses, s.op.Place, "%s", o.describeOutside(s.step.in.Name, in.String()))
	case !in.Strict() || !inside:
		own.unchecked = &s.op.Place
	}
	s.step.op = &own
	return sample.Range{High: 1, Basis: sample.Bounds}
}

func (o *oneHot) describeOutside(field, values string) string {
	return fmt.Sprintf("field %q holds %s, but one_hot has only the classes 0 to %d, and gives any other number a row of zeros; "+
		"raise classes, or number them from 0", field, values, o.Classes-1)
}

func (o *oneHot) newNode(in sample.Field) node {
	return &oneHotNode{options: o, field: in.Name, checks: o.unchecked != nil, kernel: feed.NewOneHot(isa.Best(), o.Classes)}
}

type oneHotNode struct {
	options *oneHot
	field   string
	kernel  *feed.OneHot
	checks  bool // whether it is still looking for a number outside the classes
	in      *Value
	sample  *sample.Sample
}

func (s *oneHotNode) bind(b binding) error {
	s.in, s.sample = b.in, b.runner.sample
	b.out.granularity, b.out.row = s.options.Classes, b.in.row*s.options.Classes
	return nil
}

func (s *oneHotNode) read(dst []byte, from int) []byte {
	hot, classes := tensor.View[float32](dst), s.options.Classes
	numbers := tensor.View[int32](s.in.spanAs(tensor.Int32, from/classes, len(hot)/classes))
	if s.checks {
		s.check(numbers)
	}
	s.kernel.Apply(hot, numbers)
	return dst
}

func (s *oneHotNode) check(numbers []int32) {
	if i := firstOutside(numbers, s.options.Classes); i >= 0 {
		fault := schema.Fault{Position: s.options.unchecked.Position(), Message: s.options.describeOutside(s.field, fmt.Sprint(numbers[i]))}
		s.sample.Warn(warning.OutsideClasses, s.field, fault.Error())
		s.checks = false
	}
}

// firstOutside gives the index of the first number that is negative or at least n, or -1. Its first loop passes over
// eight sound numbers at a time, two to a word: adding 2³¹ − n to one sets its sign bit if it is at least n.
func firstOutside(numbers []int32, n int) int {
	const both, signs = 1<<32 | 1, 1<<63 | 1<<31
	data, gap, i := tensor.Bytes(numbers), uint64(1<<31-n)*both, 0
	for ; len(data) >= 32; data, i = data[32:], i+8 {
		le := binary.LittleEndian
		a, b, c, d := le.Uint64(data), le.Uint64(data[8:]), le.Uint64(data[16:]), le.Uint64(data[24:])
		if (a|b|c|d|(a+gap)|(b+gap)|(c+gap)|(d+gap))&signs != 0 {
			break
		}
	}
	for ; i < len(numbers); i++ {
		if numbers[i] < 0 || int(numbers[i]) >= n {
			return i
		}
	}
	return -1
}
