package op

import (
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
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

// LoosenRanges notes that a filter may have dropped the samples that reach the ends of the fields' ranges.
func (c *Compiler) LoosenRanges() {
	for name, r := range c.Ranges {
		if r.Basis == sample.Exact {
			r.Basis = sample.Bounds
			c.Ranges[name] = r
		}
	}
}

// carryRange records the range of the step's result.
func (s site) carryRange(out sample.Field) {
	c, r := s.compiler, sample.Range{}
	switch op, ok := s.step.op.(ranger); {
	case c.Failed():
	case ok:
		s.deferCheck(op)
		r = op.outputRange(s, c.Range(s.step.in))
	case s.step.op.traits()&(keepsBytes|keepsRange|isGeometric) != 0:
		r = c.Range(s.step.in)
	default:
		r = sample.RangeOf(out)
	}
	c.setRange(out.Name, r)
}

func (c *Compiler) setRange(field string, r sample.Range) {
	if c.Ranges == nil {
		c.Ranges = map[string]sample.Range{}
	}
	c.Ranges[field] = r
}

// deferCheck leaves it to the first sample to show that an op meant for values up to 1 gets far larger ones, where the
// range is not known, as with float32 files. One sample cannot show the opposite, since it may just be dark.
func (s site) deferCheck(op ranger) {
	switch op.(type) {
	case *randomBrightness, *randomNoise, *randomGamma, *normalize:
	default:
		return
	}
	check := func(in sample.Range) []schema.Fault {
		trial := s
		trial.compiler = &Compiler{Faults: new(schema.Faults)}
		op.outputRange(trial, in)
		return trial.compiler.Faults.Warnings()
	}
	bytes := sample.Range{High: math.MaxUint8, Basis: sample.Exact}
	if s.compiler.Range(s.step.in).Known() || len(check(bytes)) == 0 {
		return
	}
	s.step.checkFirst = func(in tensor.Tensor, of *sample.Sample) {
		values := in.As(tensor.Float32).Float32s()
		if len(values) == 0 {
			return
		}
		seen := bytes.Between(float64(slices.Min(values)), float64(slices.Max(values)))
		if unscaled(seen) {
			for _, fault := range check(seen.Including(bytes.Low, bytes.High)) {
				of.Warn(fault.Name, s.step.in.Name, fault.Error())
			}
		}
	}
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
	return (r.Basis == sample.Pixels || r.Basis == sample.RoughPixels || r.Basis == sample.Standardized) && r.Magnitude() <= 5
}

// unscaledPicture reports whether the step's input is a picture whose values are still as large as they were stored.
func (s site) unscaledPicture(in sample.Range) bool {
	return unscaled(in) && sample.IsPicture(s.step.in)
}

// isFraction reports whether a number lies strictly between 0 and 1, as one that is meant for values up to 1 does.
func isFraction(v float64) bool { return v > 0 && v < 1 }
