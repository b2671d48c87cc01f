package compare

import (
	"fmt"
	"math"
	"strings"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/result"
)

// rank orders the variants by the monitored metric, and names the winner, unless several share the best value.
func rank(r *result.Comparison, goal objective.Goal) error {
	scores := make([]float64, len(r.Variants)) // higher is better; NaN for none
	for i, row := range r.Variants {
		value, ok := row.Metrics.Get(r.Monitor)
		if scores[i] = float64(goal) * value; !ok || row.Error != "" {
			scores[i] = math.NaN()
		}
	}
	var leaders []string
	for i := range r.Variants {
		row := &r.Variants[i]
		if math.IsNaN(scores[i]) {
			continue
		}
		for _, other := range scores {
			if other > scores[i] {
				row.Rank++
			}
		}
		if row.Rank++; row.Rank == 1 {
			leaders = append(leaders, row.Name)
		}
		if mean, margin := meanAndMargin(valuesOf(row.Seeds, r.Monitor)); row.Seeds != nil && !math.IsNaN(margin) {
			row.Low, row.High = new(mean-margin), new(mean+margin)
		}
	}
	if leaders == nil {
		return fmt.Errorf("no variant gave a value of %s; their summaries are in %s", r.Monitor, r.Dir)
	}
	r.Verdict = verdictOf(r, leaders)
	if len(leaders) == 1 && len(r.Variants) > 1 {
		r.Winner = &leaders[0]
	}
	return nil
}

func verdictOf(r *result.Comparison, leaders []string) string {
	ranked := r.Ranked()
	best := ranked[0]
	value := best.Outcome(r.Monitor)
	if best.Seeds != nil {
		value += fmt.Sprintf(", which is the mean of %d seeds and its 95%% interval", len(best.Seeds))
	}
	verdict := fmt.Sprintf("%s wins, with a %s of %s.", best.Name, r.Monitor, value)
	switch last := len(leaders) - 1; {
	case len(ranked) == 1:
		return fmt.Sprintf("The %s is %s.", r.Monitor, value)
	case last > 0:
		verdict = fmt.Sprintf("No winner: %s and %s tie, with a %s of %s.", strings.Join(leaders[:last], ", "), leaders[last], r.Monitor, value)
	case best.Seeds != nil && ranked[1].Rank > 0 && !differ(valuesOf(best.Seeds, r.Monitor), valuesOf(ranked[1].Seeds, r.Monitor)):
		verdict += fmt.Sprintf(" These seeds cannot tell it apart from %s.", ranked[1].Name)
	}
	if best.Seeds == nil {
		verdict += " Each variant ran once, with one seed."
	}
	return verdict
}

func valuesOf(runs []result.Metrics, metric string) (values []float64) {
	for _, metrics := range runs {
		value, _ := metrics.Get(metric)
		values = append(values, value)
	}
	return values
}

// differ is a paired t-test. The runs of one seed share their splits and their order, which takes out some of the noise.
func differ(a, b []float64) bool {
	differences := make([]float64, len(a))
	for i := range a {
		differences[i] = a[i] - b[i]
	}
	mean, margin := meanAndMargin(differences)
	return math.Abs(mean) > margin
}

// meanAndMargin gives the mean, and half the width of its interval by Student's t. That is NaN for fewer than two values.
func meanAndMargin(values []float64) (mean, margin float64) {
	if len(values) < 2 {
		return math.NaN(), math.NaN()
	}
	mean, deviation := stat.MeanStdDev(values, nil)
	n := float64(len(values))
	return mean, distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile((1+Confidence)/2) * stat.StdErr(deviation, n)
}
