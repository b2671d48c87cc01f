package op

import (
	"errors"
	"math"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type standardize struct{ Target }

func (*standardize) output(in sample.Field) (tensor.Type, error) {
	if len(in.Type.Shape) == 0 {
		return tensor.Type{}, errors.New("needs several values in each sample, but the field is a single number; use normalize")
	}
	return asFloats(in.Type), nil
}

func (*standardize) traits() trait { return takesVolumes }

func (*standardize) outputRange(site, sample.Range) sample.Range { return standardRange }

// standardRange holds most of the values of a field with mean 0 and deviation 1.
var standardRange = sample.Range{Low: -3, High: 3, Basis: sample.Standardized}

func (*standardize) newNode(in sample.Field) node {
	oneChannel := hasOneChannel(in)
	if comparedAs(in.Type.DType) == tensor.Float32 {
		return &standardizeNode[float32]{oneChannel: oneChannel}
	}
	return &standardizeNode[float64]{oneChannel: oneChannel}
}

// hasOneChannel reports whether a field's last axis is not one of channels.
func hasOneChannel(in sample.Field) bool {
	return len(in.Type.Shape) == 1 || isGreyImage(in) || in.Volume && len(in.Type.Shape) == 3
}

// standardizeNode computes in float64, and on differences from each channel's first value. So a large mean costs no
// precision, and a constant channel has a deviation of exactly 0.
type standardizeNode[T float32 | float64] struct {
	pointwise
	oneChannel bool
	channels   []channelMoments
}

type channelMoments struct {
	origin, sum, squares float64
	mean, scale          float64 // the result is (x − origin − mean)·scale
}

func (s *standardizeNode[T]) values(from, n int) []T {
	return tensor.View[T](s.in.spanAs(comparedAs(s.in.DType), from, n))
}

func (s *standardizeNode[T]) bind(b binding) error {
	size, channels := b.in.materialize().Shape.Size(), b.in.Shape.Last()
	if s.oneChannel {
		channels = 1
	}
	s.in, s.channels = b.in, sample.Zeroed(s.channels, channels)
	if size == 0 {
		return nil
	}
	run := max(runLength/channels, 1) * channels
	for from := 0; from < size; from += run {
		values := s.values(from, min(run, size-from))
		for c := range s.channels {
			m := &s.channels[c]
			if from == 0 {
				m.origin = float64(values[c])
			}
			var sum, squares float64
			for i := c; i < len(values); i += channels {
				d := float64(values[i]) - m.origin
				sum, squares = sum+d, squares+d*d
			}
			m.sum, m.squares = m.sum+sum, m.squares+squares
		}
	}
	count := float64(size / channels)
	for c := range s.channels {
		m := &s.channels[c]
		m.mean = m.sum / count
		if variance := max(m.squares/count-m.mean*m.mean, 0); variance != 0 {
			m.scale = 1 / math.Sqrt(variance)
		}
	}
	return nil
}

func (s *standardizeNode[T]) read(dst []byte, from int) []byte {
	out, c := tensor.View[float32](dst), from%len(s.channels)
	for i, v := range s.values(from, len(out)) {
		m := &s.channels[c]
		out[i] = float32((float64(v) - m.origin - m.mean) * m.scale)
		if c++; c == len(s.channels) {
			c = 0
		}
	}
	return dst
}
