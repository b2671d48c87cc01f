package generate

import (
	"errors"
	"math"
	"slices"
)

// sampler chooses tokens.
type sampler struct {
	temperature   float64
	topK          int
	probabilities bool // whether the model gives those, and not logits

	weights []float64
	sorted  []float32
}

// draw chooses a token by the model's scores and a number that is uniform on [0, 1).
func (s *sampler) draw(scores []float32, uniform float64) (int32, error) {
	best := slices.Max(scores)
	if !(math.Abs(float64(best)) <= math.MaxFloat32) {
		return 0, errors.New("the model's output holds NaN or infinity; its training may have diverged")
	}
	likeliest := int32(slices.Index(scores, best))
	if s.temperature == 0 || s.topK == 1 {
		return likeliest, nil
	}
	least := float32(math.Inf(-1))
	if 0 < s.topK && s.topK < len(scores) {
		s.sorted = append(s.sorted[:0], scores...)
		slices.Sort(s.sorted)
		least = s.sorted[len(scores)-s.topK]
	}
	total := 0.0
	s.weights = s.weights[:0]
	for _, score := range scores {
		if score >= least {
			total += math.Exp((s.logit(score) - s.logit(best)) / s.temperature)
		}
		s.weights = append(s.weights, total)
	}
	if token := slices.IndexFunc(s.weights, func(sum float64) bool { return sum > uniform*total }); token >= 0 {
		return int32(token), nil
	}
	return likeliest, nil
}

func (s *sampler) logit(score float32) float64 {
	if s.probabilities {
		return math.Log(float64(score))
	}
	return float64(score)
}
