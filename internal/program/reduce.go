package program

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
)

// Reduce computes formulas over Shape, as Map does, and folds axes From to To-1 of each. It has one result for each of
// its Parts, which share the inputs and so read them only once.
type Reduce struct {
	Parts    []Part
	Shape    tensor.Shape
	From, To int
}

// Part is one result of a Reduce.
type Part struct {
	Fold    Fold
	Formula Formula
}

// Fold is a way to make one number of many.
type Fold uint8

// The folds. Largest and Smallest give NaN if any value is NaN. ArgMax gives the position of the first largest
// value, where NaN counts as -Inf.
const (
	Sum Fold = iota
	Largest
	Smallest
	ArgMax
	// Keep folds nothing: the part is stored at full size, as a Map would store it. The first part is never kept.
	Keep
)

func (f Fold) String() string { return [...]string{"sum", "max", "min", "argmax", "keep"}[f] }

// Reduction is the Reduce that has one part.
func Reduction(fold Fold, f Formula, shape tensor.Shape, from, to int) Reduce {
	return Reduce{[]Part{{fold, f}}, shape, from, to}
}

// Split gives the number of elements before, in and after the folded axes.
func (r Reduce) Split() (outer, folded, inner int) { return splitAxes(r.Shape, r.From, r.To) }

func (r Reduce) String() string {
	parts := make([]string, len(r.Parts))
	for i, part := range r.Parts {
		parts[i] = fmt.Sprintf("%v{%v}", part.Fold, part.Formula)
	}
	return strings.Join(parts, "+")
}

func (Reduce) Precision() Precision           { return AnyType }
func (r Reduce) FLOPs(_, _ []tensor.Type) int { return len(r.Parts) * r.Shape.Size() }

// Results leaves the folded axes with length 1, unless another shape of that size is asked for.
func (r Reduce) Results(in []tensor.Type, asked tensor.Type) ([]tensor.Type, error) {
	folded, err := foldAxes(r.Shape, r.From, r.To)
	if err != nil {
		return nil, err
	}
	if len(r.Parts) == 0 || r.Parts[0].Fold == Keep {
		return nil, errors.New("its first part must fold")
	}
	shapes := make([]tensor.Shape, len(r.Parts))
	for i, part := range r.Parts {
		if err := part.Formula.check(in, r.Shape); err != nil {
			return nil, err
		}
		if shapes[i] = folded; part.Fold == Keep {
			shapes[i] = r.Shape
		}
	}
	if asked.DType != tensor.Invalid && asked.Shape.Size() == folded.Size() {
		shapes[0] = asked.Shape
	}
	return floats(shapes...), nil
}

func splitAxes(shape tensor.Shape, from, to int) (before, within, after int) {
	return shape[:from].Size(), shape[from:to].Size(), shape[to:].Size()
}

// foldAxes gives shape with axes from to to-1 cut to length 1.
func foldAxes(shape tensor.Shape, from, to int) (tensor.Shape, error) {
	if from < 0 || from > to || to > len(shape) {
		return nil, fmt.Errorf("%v has no axes %d to %d", shape, from, to-1)
	}
	return slices.Concat(shape[:from], slices.Repeat(tensor.Shape{1}, to-from), shape[to:]), nil
}

// LogSoftmax is x - log(Σ exp(x)) along the last axis.
type LogSoftmax struct{}

func (LogSoftmax) String() string                  { return "log_softmax" }
func (LogSoftmax) Precision() Precision            { return Fixed }
func (LogSoftmax) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (LogSoftmax) Results(in []tensor.Type, _ tensor.Type) ([]tensor.Type, error) {
	return in, expect(in, tensor.Float32)
}
