package op

import (
	"errors"
	"fmt"
	"slices"
)

// Unscaling gives the map that undoes every rescale and normalize by which some ops make a field of so many channels.
// It needs no data: measured gives the mean and the deviation of the nth normalize of a field that leaves them out.
func Unscaling(ops []Use, field string, channels int, measured func(field string, nth int) (mean, std []float64)) (LinearMap, error) {
	undo, scaled := identityMap(), false
	var cuts []*slice // that come after the current op, the first of them first
	for i, c := range slices.Backward(ops) {
		if !slices.Contains(c.Writes(), field) {
			continue
		}
		var by scaler
		perChannel := 1
		switch o := c.Value.(type) {
		case *rescale:
			by = o
		case *normalize:
			own := *o
			if o.measures() {
				own.Mean, own.Std = measured(field, countMeasured(ops[:i], field))
			}
			if own.measures() {
				return undo, fmt.Errorf("the run has no record of what normalize measured on %q", field)
			}
			by, perChannel = &own, max(len(own.Mean), len(own.Std))
		case *slice:
			cuts = slices.Insert(cuts, 0, o)
		default:
			if o.traits()&(isRandom|keepsBytes) == 0 && !slices.Contains(keepsScale, c.Kind) {
				return undo, fmt.Errorf("%s changes %q in a way that cannot be undone; only rescale and normalize can", c.Kind, field)
			}
		}
		if intoOf(c.Value) != "" && len(c.Targets) > 0 {
			field = c.Targets[0]
		}
		if by != nil {
			inverse, err := newInverse(by, perChannel, channels, cuts)
			if err != nil {
				return undo, err
			}
			undo, scaled = undo.then(inverse, min(perChannel, channels)), true
		}
	}
	if !scaled {
		return undo, fmt.Errorf("no rescale or normalize scales %q", field)
	}
	return undo, nil
}

func (n *normalize) measures() bool { return len(n.Mean) == 0 || len(n.Std) == 0 }

func countMeasured(ops []Use, field string) (count int) {
	for _, c := range ops {
		if n, ok := c.Value.(*normalize); ok && n.measures() && slices.Contains(c.Targets, field) {
			count++
		}
	}
	return count
}

// inverse undoes a scaler, for its channels from the first on.
type inverse struct {
	scaler
	first int
}

// newInverse finds which of a scaler's channels are left. A slice of axis -1 cuts them. If too many are left after
// those, it is the slice of the highest axis that leaves as many as the result has.
func newInverse(by scaler, perChannel, channels int, cuts []*slice) (inverse, error) {
	for channel := range perChannel {
		if scale, _ := by.factors(channel); scale == 0 {
			return inverse{}, errors.New("a scale of 0 cannot be undone")
		}
	}
	left := interval{0, perChannel}
	for _, cut := range cuts {
		if kept := cut.kept(left.n); cut.Axis == -1 && perChannel > 1 {
			left = interval{left.first + kept.first, kept.n}
		}
	}
	if left.n != channels && perChannel > 1 {
		cuts = slices.DeleteFunc(slices.Clone(cuts), func(cut *slice) bool { return cut.Axis < 0 || cut.kept(left.n).n != channels })
		if len(cuts) == 0 {
			return inverse{}, fmt.Errorf("normalize scales %d channels, but the output has %d", left.n, channels)
		}
		left.first += slices.MaxFunc(cuts, func(a, b *slice) int { return a.Axis - b.Axis }).kept(left.n).first
	}
	return inverse{by, left.first}, nil
}

func (i inverse) factors(channel int) (scale, offset float64) {
	scale, offset = i.scaler.factors(i.first + channel)
	return 1 / scale, -offset / scale
}
