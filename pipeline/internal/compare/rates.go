package compare

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Confidence is the chance that all of a comparison's intervals hold their true speed-ups.
const Confidence = 0.95

// Rates holds a rate for each variant and round. Variant 0 is the baseline.
type Rates [][]float64

// RunTrials measures each variant once in each round. A speed-up is taken within a round, so slow changes in the machine's
// speed cancel out. The order within rounds is balanced, so that one trial's effect on the next favours no variant.
func RunTrials(ctx context.Context, variants, rounds int, trial func(ctx context.Context, variant int) (rate float64, err error)) (Rates, error) {
	rates := make(Rates, variants)
	for round := range rounds {
		for _, variant := range order(variants, round) {
			rate, err := trial(ctx, variant)
			if err != nil {
				return nil, err
			}
			rates[variant] = append(rates[variant], rate)
		}
	}
	return rates, nil
}

// order mirrors each even round in the next, which cancels a steady drift, and rotates from one such pair to the next.
func order(variants, round int) []int {
	list := make([]int, variants)
	for i := range list {
		list[i] = (i + round/2) % variants
	}
	if round%2 == 1 {
		slices.Reverse(list)
	}
	return list
}

// Rate is the geometric mean of a variant's trials.
func (r Rates) Rate(variant int) float64 { return stat.GeometricMean(r[variant], nil) }

// Interval is a speed-up, with its confidence limits.
type Interval struct{ Estimate, Low, High float64 }

// SpeedUp compares a variant with another: Student's interval on the logarithms of their ratios in each round,
// widened by Bonferroni's rule for the number of variants that are compared with the baseline.
func (r Rates) SpeedUp(variant, over int) Interval {
	logs := make([]float64, len(r[variant]))
	for round, rate := range r[variant] {
		logs[round] = math.Log(rate / r[over][round])
	}
	mean, deviation := stat.MeanStdDev(logs, nil)
	n, tail := float64(len(logs)), (1-Confidence)/2/float64(len(r)-1)
	margin := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(1-tail) * stat.StdErr(deviation, n)
	return Interval{math.Exp(mean), math.Exp(mean - margin), math.Exp(mean + margin)}
}

// Ranking lists the variants from the fastest to the slowest.
func (r Rates) Ranking() []int {
	ranking := order(len(r), 0)
	slices.SortStableFunc(ranking, func(a, b int) int { return cmp.Compare(r.Rate(b), r.Rate(a)) })
	return ranking
}

// Winner gives the fastest variant, if it surely beats the baseline; or the baseline, if that surely beats all others.
func (r Rates) Winner() (variant int, ok bool) {
	if fastest := r.Ranking()[0]; fastest != 0 {
		return fastest, r.SpeedUp(fastest, 0).Low > 1
	}
	for other := 1; other < len(r); other++ {
		if r.SpeedUp(other, 0).High >= 1 {
			return 0, false
		}
	}
	return 0, true
}
