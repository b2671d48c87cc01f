package datacheck

import (
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages"
)

// Profile sums up the samples of a dataset that have been seen. A run's folder keeps that of its training set.
type Profile struct {
	Samples  int            `json:"samples"`
	Complete bool           `json:"complete"` // whether they were all the samples of a pass
	Fields   []FieldProfile `json:"fields"`
}

// FieldProfile sums up one field's values, as the model sees them.
type FieldProfile struct {
	Name  string       `json:"name"`
	Scale stages.Scale `json:"scale"`
	Numbers
	// Classes counts each class. It is nil unless the field holds classes, and every sample's were counted.
	Classes map[int]int `json:"classes,omitempty"`
}

// Numbers sums up values. The bounds and the sum are those of the finite ones.
type Numbers struct {
	Finite     int     `json:"finite"`
	NaNs       int     `json:"nans"`
	Infinities int     `json:"infinities"`
	Min        float64 `json:"min"`
	Max        float64 `json:"max"`
	SumOfSizes float64 `json:"sum_of_sizes"` // Σ|x|
}

func newProfile(d Dataset) Profile {
	var p Profile
	for i, f := range d.Data.Fields() {
		p.Fields = append(p.Fields, FieldProfile{Name: f.Name, Scale: d.Data.Scale(i)})
	}
	return p
}

// Check refuses a stored profile that cannot be used.
func (p Profile) Check() error {
	for _, f := range p.Fields {
		usable := len(f.Scale.Maps) > 0 || f.Scale.Maps == nil && f.Scale.Ops == nil
		for _, m := range f.Scale.Maps {
			usable = usable && len(m.Factors) > 0 && len(m.Offsets) > 0
		}
		if !usable {
			return fmt.Errorf("the scale of field %q is incomplete", f.Name)
		}
	}
	return nil
}

// counterpart finds the field that plays the part of another dataset's. The model's input may have another name in each.
func (p Profile) counterpart(other Profile, field int) *FieldProfile {
	names, otherNames := p.names(), other.names()
	at := slices.Index(names, otherNames[field])
	if at < 0 && field == stages.DefaultField(otherNames) {
		at = stages.DefaultField(names)
	}
	if at < 0 {
		return nil
	}
	return &p.Fields[at]
}

func (p Profile) names() (names []string) {
	for _, f := range p.Fields {
		names = append(names, f.Name)
	}
	return names
}

// summarize takes a value that float32 cannot hold as infinite, since the model would.
func summarize[F float32 | float64](values []F) (n Numbers) {
	low, high := math.Inf(1), math.Inf(-1)
	for _, value := range values {
		switch v := float64(value); {
		case math.Abs(v) <= math.MaxFloat32:
			if n.SumOfSizes += math.Abs(v); v < low {
				low = v
			}
			if v > high {
				high = v
			}
		case math.IsNaN(v):
			n.NaNs++
		default:
			n.Infinities++
		}
	}
	if n.Finite = len(values) - n.NaNs - n.Infinities; n.Finite > 0 {
		n.Min, n.Max = low, high
	}
	return n
}

func (n *Numbers) add(more Numbers) {
	switch {
	case n.Finite == 0:
		n.Min, n.Max = more.Min, more.Max
	case more.Finite > 0:
		n.Min, n.Max = min(n.Min, more.Min), max(n.Max, more.Max)
	}
	n.Finite, n.NaNs, n.Infinities = n.Finite+more.Finite, n.NaNs+more.NaNs, n.Infinities+more.Infinities
	n.SumOfSizes += more.SumOfSizes
}

func (n Numbers) meanSize() float64    { return n.SumOfSizes / float64(n.Finite) }
func (n Numbers) largestSize() float64 { return max(-n.Min, n.Max) }

// mostClasses bounds the memory of a field's counts. A field with more distinct values is not counted.
const mostClasses = 1 << 17

// classRow is the length of the one-hot or multi-label rows that a field holds, or 0 if it holds class numbers.
func classRow(u use, t tensor.Type) int {
	if u.holdsClasses() && u.limit.Probabilities != nil && len(t.Shape) > 0 && t.Shape.Last() > 1 {
		return t.Shape.Last()
	}
	return 0
}

// countClasses adds to counts, and gives them. It gives nil if the values turn out not to be classes.
func countClasses[F float32 | float64](counts map[int]int, values []F, row int) map[int]int {
	if counts == nil {
		return nil
	}
	if row > 0 {
		for i, v := range values {
			if v != 0 && v != 1 { // Soft labels have no counts.
				return nil
			} else if v == 1 {
				counts[i%row]++
			}
		}
		return counts
	}
	for start := 0; start < len(values); {
		v, end := values[start], start+1
		for end < len(values) && values[end] == v { // A mask has long runs of one class.
			end++
		}
		if v != F(int32(v)) || len(counts) > mostClasses {
			return nil
		}
		counts[int(v)] += end - start
		start = end
	}
	return counts
}

// resized gives n values, in the memory of s if it has room.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
