package program

import (
	"errors"

	"github.com/pipe/pipe/internal/tensor"
)

// Moments gives the mean and the biased variance of x over axes From to To-1, which stay with length 1.
type Moments struct{ From, To int }

func (Moments) String() string                { return "moments" }
func (Moments) Precision() Precision          { return AnyType }
func (Moments) FLOPs(in, _ []tensor.Type) int { return 3 * in[0].Shape.Size() }

func (m Moments) Results(in []tensor.Type, _ tensor.Type) ([]tensor.Type, error) {
	if len(in) != 1 {
		return nil, errors.New("it needs one input")
	}
	shape, err := foldAxes(in[0].Shape, m.From, m.To)
	return floats(shape, shape), err
}

// Decompose reads x twice, because the mean of x² less the squared mean would lose its digits when the mean is large.
func (m Moments) Decompose(b *Builder, in []Value) []Value {
	x := in[0]
	count := b.Scalar(float32(x.Shape[m.From:m.To].Size()))
	mean := b.Apply(Div, b.Sum(x, m.From, m.To), count)
	centred := b.Apply(Sub, x, mean)
	variance := b.Apply(Div, b.Sum(b.Apply(Mul, centred, centred), m.From, m.To), count)
	return []Value{mean, variance}
}
