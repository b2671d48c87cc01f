package op

import (
	"fmt"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages/internal/sample"
)

// ranger is an Op that changes a field's range of values, or whose options only suit some ranges.
type ranger interface {
	// outputRange gives the range of the result, and warns of options that are meant for another scale.
	outputRange(s site, in sample.Range) sample.Range
}

// Range gives what is known of a field's values after the ops so far.
func (c *Compiler) Range(f sample.Field) sample.Range {
	if r, ok := c.Ranges[f.Name]; ok {
		return r
	}
	return sample.RangeOf(f)
}

// carryRange records the range of the step's result.
func (s site) carryRange(out sample.Field) {
	c, r := s.compiler, sample.Range{}
	switch op, ok := s.step.op.(ranger); {
	case c.Failed():
	case ok:
		r = op.outputRange(s, c.Range(s.step.in))
	case s.step.op.traits()&(keepsBytes|keepsRange|isGeometric) != 0:
		r = c.Range(s.step.in)
	default:
		r = sample.RangeOf(out)
	}
	if c.Ranges == nil {
		c.Ranges = map[string]sample.Range{}
	}
	c.Ranges[out.Name] = r
}

// warnOfScale warns of an option that does not suit the field's values. The text continues "field x holds values from
// 0 to 255 here, so". It returns an unknown range, so that later ops do not warn of the same mistake.
func (s site) warnOfScale(in sample.Range, format string, args ...any) sample.Range {
	s.compiler.Faults.NamedWarnf(warning.WrongScale, s.op.Place, "field %q holds %v here, so %s", s.step.in.Name, in, fmt.Sprintf(format, args...))
	return sample.Range{}
}

// unscaled reports whether values are as large as those that a picture is stored with. Where the range is only that of
// a type, such as uint16 divided by 4095, the values may well be much smaller.
func unscaled(r sample.Range) bool {
	return r.Magnitude() >= 255 || r.Magnitude() >= 100 && r.Basis != sample.Bounds
}

// scaledDown reports whether values have been brought to the scale that a model takes, such as 0 to 1.
func scaledDown(r sample.Range) bool {
	return (r.Basis == sample.Pixels || r.Basis == sample.Standardized) && r.Magnitude() <= 5
}

// unscaledPicture reports whether the step's input is a picture whose values are still as large as they were stored.
func (s site) unscaledPicture(in sample.Range) bool {
	return unscaled(in) && sample.IsPicture(s.step.in)
}

// isFraction reports whether a number lies strictly between 0 and 1, as one that is meant for values up to 1 does.
func isFraction(v float64) bool { return v > 0 && v < 1 }
