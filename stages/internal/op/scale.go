package op

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Scale says how a chain scales one field, as far as the spec tells. Random ops are taken to keep the scale.
type Scale struct {
	Source tensor.DType `json:"source,omitempty"` // the field's type in the source; none if an op makes the field
	Ops    []string     `json:"ops,omitempty"`    // the kinds of the ops that scale it
	// Maps has those ops joined into as few maps as possible. Between one map and the next comes a normalize whose
	// values are measured. It is nil if an op such as expr changes the values in a way that cannot be told.
	Maps []LinearMap `json:"maps,omitempty"`
}

// LinearMap is x·factor + offset, with one of each for every channel, or for all of them.
type LinearMap struct {
	Factors []float64 `json:"factors"`
	Offsets []float64 `json:"offsets"`
}

func identityMap() LinearMap { return LinearMap{[]float64{1}, []float64{0}} }

// keepsScale lists the ops that leave a field's scale alone, beside those that are random or keep its bytes.
var keepsScale = []string{"cast", "clip", "crop_or_pad", "pad", "resize", "slice", "transpose"}

// Scale describes what the chain does to a field. If its inputs are not a source's own values, earlier has their scales.
func (c Chain) Scale(field int, earlier ...Scale) Scale {
	if field >= len(c.In) {
		return Scale{}
	}
	scale := Scale{Source: c.In[field].Type.DType, Maps: []LinearMap{identityMap()}}
	if earlier != nil {
		if scale = earlier[field]; scale.Maps == nil {
			return scale
		}
		scale.Ops, scale.Maps = slices.Clone(scale.Ops), slices.Clone(scale.Maps)
	}
	for _, s := range c.steps {
		if s.field == field && s.source != field {
			return Scale{Source: scale.Source}
		}
		if s.field != field || s.op.traits()&(isRandom|keepsBytes) != 0 || slices.Contains(keepsScale, c.Kinds[s.number]) {
			continue
		}
		last := &scale.Maps[len(scale.Maps)-1]
		switch o := s.op.(type) {
		case *rescale:
			*last = last.then(o, 1)
		case *preprocess: // The normalize that follows names the op.
			*last = last.then(o.toBytes(), 1)
			continue
		case *normalize:
			if o.measured != nil {
				scale.Maps = append(scale.Maps, identityMap())
			} else {
				*last = last.then(o, max(len(o.Mean), len(o.Std)))
			}
		default:
			return Scale{Source: scale.Source}
		}
		if sum := slices.Max(last.Factors) - slices.Min(last.Factors) + slices.Max(last.Offsets) - slices.Min(last.Offsets); math.IsNaN(sum) || math.IsInf(sum, 0) {
			return Scale{Source: scale.Source}
		}
		scale.Ops = append(scale.Ops, c.Kinds[s.number])
	}
	return scale
}

// At gives the factor and the offset of a channel.
func (m LinearMap) At(channel int) (factor, offset float64) {
	return m.Factors[channel%len(m.Factors)], m.Offsets[channel%len(m.Offsets)]
}

func (m LinearMap) then(next scaler, channels int) (joined LinearMap) {
	for channel := range max(channels, len(m.Factors)) {
		factor, offset := m.At(channel)
		nextFactor, nextOffset := next.factors(channel)
		joined.Factors, joined.Offsets = append(joined.Factors, factor*nextFactor), append(joined.Offsets, offset*nextFactor+nextOffset)
	}
	return joined
}
