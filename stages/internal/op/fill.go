package op

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Padding is the option of the ops whose result can reach outside their input.
type Padding struct {
	Fill fill `spec:"fill" default:"0" doc:"The value of pixels from outside the image: a number, or one for each field."`
}

func (p *Padding) outputRange(s site, in sample.Range) sample.Range {
	switch value := p.Fill.of(s.step.in.Name); {
	case scaledDown(in) && value >= 100:
		return s.warnOfScale(in, "the fill %v lies far outside them; give it on that scale, or give each field a fill of its own", value)
	case s.unscaledPicture(in) && isFraction(value):
		return s.warnOfScale(in, "the fill %v is almost black; give it on that scale", value)
	case in.Basis == sample.Exact && (value < in.Low || value > in.High):
		in.Basis = sample.Bounds // The result may have no filled pixel.
		return in.Including(value, value)
	default:
		return in.Including(value, value)
	}
}

type fill struct {
	All     float64
	ByField schema.Map[float64]
}

func (f *fill) Forms() []any { return []any{&f.All, &f.ByField} }

func (f *fill) of(field string) float64 {
	if value, ok := f.ByField.Get(field); ok {
		return value
	}
	return f.All
}

// checkNames reports the fields that have a fill, but that the op does not work on.
func (f *fill) checkNames(s site) {
	for _, entry := range f.ByField {
		s.checkListed(entry.Place, entry.Name)
	}
}

func (f *fill) checkType(field string, dtype tensor.DType) error {
	if value := f.of(field); !sample.Holds(dtype, value) {
		return fmt.Errorf("cannot fill %v with %v; give each field a fill of its own, as in {%s: 0}", dtype, value, field)
	}
	return nil
}

// checkListed reports a name in one of an op's options that is not among the op's fields.
func (s site) checkListed(at schema.Place, name string) {
	listed := s.op.Value.fields()
	if len(listed) == 0 {
		listed = []string{s.step.in.Name}
	}
	if !slices.Contains(listed, name) && !s.compiler.Pruned {
		s.compiler.Faults.Errorf(at, "%s does not work on a field %q%s", s.op.Kind, name, schema.Suggest(name, listed))
	}
}
