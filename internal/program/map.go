package program

import (
	"fmt"

	"github.com/pipe/pipe/internal/tensor"
)

// Map computes a formula at each element of its result, to whose shape the inputs broadcast.
// The result may be stored in the very buffer of an input that has its shape and type.
type Map struct{ Formula Formula }

func (m Map) String() string                { return fmt.Sprintf("map{%v}", m.Formula) }
func (Map) Precision() Precision            { return AnyType }
func (Map) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

// Results gives the shape to which the inputs and asked broadcast together.
func (m Map) Results(in []tensor.Type, asked tensor.Type) ([]tensor.Type, error) {
	shapes := []tensor.Shape{asked.Shape}
	for _, t := range in {
		shapes = append(shapes, t.Shape)
	}
	shape, err := tensor.Broadcast(shapes...)
	if err != nil {
		return nil, err
	}
	return floats(shape), m.Formula.check(in, shape)
}

// Iota gives each element of its result that element's index along Axis. It has no input.
type Iota struct{ Axis int }

func (Iota) String() string                  { return "iota" }
func (Iota) Precision() Precision            { return Fixed }
func (Iota) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (i Iota) Results(in []tensor.Type, asked tensor.Type) ([]tensor.Type, error) {
	if i.Axis < 0 || i.Axis >= len(asked.Shape) {
		return nil, fmt.Errorf("%v has no axis %d", asked.Shape, i.Axis)
	}
	return floats(asked.Shape), expect(in)
}
