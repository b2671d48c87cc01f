package program

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Accumulate adds its input to what its Float64 result holds.
type Accumulate struct{}

func (Accumulate) String() string                  { return "accumulate" }
func (Accumulate) Precision() Precision            { return Fixed }
func (Accumulate) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (Accumulate) Results(in []tensor.Type, _ tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, tensor.Float32); err != nil {
		return nil, err
	}
	return []tensor.Type{{DType: tensor.Float64, Shape: in[0].Shape}}, nil
}

// Update is one optimizer step on one tensor. It takes the gradient and the scalars rate, scale, decay and apply,
// and changes its results in place: the weights, then the rule's slots. If apply is 0 it does nothing. Otherwise
// g is the gradient times scale, w first loses decay·w, and then the rule acts.
type Update struct {
	Rule                  Rule
	Beta1, Beta2, Epsilon float64
}

// Rule is the formula of an Update.
type Rule uint8

// The rules, with their slots in order.
const (
	SGD      Rule = iota // w -= rate·g
	Momentum             // v = Beta1·v - rate·g; w += v
	Nesterov             // v = Beta1·v - rate·g; w += Beta1·v - rate·g
	Adam                 // m += (1-Beta1)(g - m); v += (1-Beta2)(g² - v); w -= rate·m/(√v + Epsilon)
	RMSProp              // v += (1-Beta2)(g² - v); w -= rate·g/√(v + Epsilon)
)

// Slots is the number of tensors that the rule keeps for each weight.
func (r Rule) Slots() int { return [...]int{SGD: 0, Momentum: 1, Nesterov: 1, Adam: 2, RMSProp: 1}[r] }

func (u Update) String() string {
	return [...]string{"sgd", "momentum", "nesterov", "adam", "rmsprop"}[u.Rule]
}
func (Update) Precision() Precision            { return Fixed }
func (Update) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (u Update) Results(in []tensor.Type, _ tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, slices.Repeat([]tensor.DType{tensor.Float32}, 5)...); err != nil {
		return nil, err
	}
	return slices.Repeat(in[:1], 1+u.Rule.Slots()), nil
}

// SparseUpdate is the Update of a table whose gradient is what Coalesce gives: the rows first, and their indices after the
// scalars. Every other row has a gradient of zero, and moves by its slots and the decay.
type SparseUpdate struct{ Dense Update }

func (u SparseUpdate) String() string                { return "sparse_" + u.Dense.String() }
func (SparseUpdate) Precision() Precision            { return Fixed }
func (SparseUpdate) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (u SparseUpdate) Results(in []tensor.Type, table tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, append(slices.Repeat([]tensor.DType{tensor.Float32}, 5), tensor.Int32)...); err != nil {
		return nil, err
	}
	results, err := Scatter{}.Results([]tensor.Type{in[0], in[5]}, table)
	return slices.Repeat(results, 1+u.Dense.Rule.Slots()), err
}
