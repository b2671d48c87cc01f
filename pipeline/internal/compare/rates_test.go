package compare_test

import (
	"context"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pipe/pipe/pipeline/internal/compare"
)

const simulations = 2000

// winners counts how often each variant wins, on a machine whose speed wanders and slides, with heavy-tailed noise of
// about 5%.
func winners(t *testing.T, speeds ...float64) []int {
	counts := make([]int, len(speeds))
	for seed := range uint64(simulations) {
		source := rand.NewPCG(seed, 7)
		noise, random, drift := distuv.StudentsT{Sigma: 0.05 / math.Sqrt(3), Nu: 3, Src: source}, rand.New(source), 0.0
		rates, err := compare.RunTrials(t.Context(), len(speeds), 10, func(_ context.Context, variant int) (float64, error) {
			drift += 0.01*random.NormFloat64() - 0.01
			return speeds[variant] * math.Exp(drift+noise.Rand()), nil
		})
		if err != nil {
			t.Fatal(err)
		}
		if winner, ok := rates.Winner(); ok {
			counts[winner]++
		}
	}
	t.Logf("wins of %v in %d: %v", speeds, simulations, counts)
	return counts
}

func TestEqualsRarelyHaveAWinner(t *testing.T) {
	for _, speeds := range [][]float64{{1, 1}, {1, 1, 1, 1}} {
		total := 0
		for _, wins := range winners(t, speeds...) {
			total += wins
		}
		if total > simulations*5/100 {
			t.Errorf("%d equal variants had a winner %d times in %d", len(speeds), total, simulations)
		}
	}
}

func TestATrueDifferenceIsFound(t *testing.T) {
	for best, speeds := range [][]float64{{1.2, 1}, {1, 1.2}, {1, 1, 1.2}} {
		if wins := winners(t, speeds...)[best]; wins < simulations*9/10 {
			t.Errorf("the fastest of %v won %d times in %d", speeds, wins, simulations)
		}
	}
}

func TestTheIntervalIsStudents(t *testing.T) {
	// The logarithms of the ratios are 0.1, 0.2 and 0.3, and t(0.975, 2) is 4.3027.
	got := compare.Rates{{1, 10, 100}, {math.Exp(0.1), 10 * math.Exp(0.2), 100 * math.Exp(0.3)}}.SpeedUp(1, 0)
	margin := 4.302653 * 0.1 / math.Sqrt(3)
	if math.Abs(math.Log(got.Low)-(0.2-margin)) > 1e-6 || math.Abs(math.Log(got.High)-(0.2+margin)) > 1e-6 {
		t.Errorf("got %+v", got)
	}
}

func TestVerdicts(t *testing.T) {
	for want, rates := range map[string]compare.Rates{
		"No winner: these trials could have shown a difference of 26.9%": {{1, 1, 1}, {0.9, 1, 1.09}},
		"a wins: 2.00× as fast as b":                                     {{2, 2.02, 1.98}, {1, 1, 1}},
		"It cannot be told apart from c":                                 {{1, 1, 1}, {2.02, 2, 2.01}, {2, 2.02, 1.99}},
	} {
		if got := rates.Verdict([]string{"a", "b", "c"}, []float64{0.5, 0.5, 0.5}); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAWinWithoutWaitingHasACaveat(t *testing.T) {
	cWins, aWins, none := compare.Rates{{1, 1}, {2, 2}, {3, 3}}, compare.Rates{{3, 3}, {2, 2}, {1, 1}}, compare.Rates{{1, 2}, {2, 1}, {1, 2}}
	for _, c := range []struct {
		rates compare.Rates
		waits []float64
		want  string // the pair that the caveat names
	}{
		{cWins, []float64{0.005, 0.5, 0}, "c nor a"},
		{aWins, []float64{0, 0, 0.5}, "a nor b"},
		{cWins, []float64{0.02, 0, 0}, ""},
		{cWins, []float64{0, 0, 0.02}, ""},
		{none, []float64{0, 0, 0}, ""},
	} {
		verdict := c.rates.Verdict([]string{"a", "b", "c"}, c.waits)
		_, caveat, _ := strings.Cut(verdict, "But neither ")
		if pair, _, _ := strings.Cut(caveat, " waited for input"); pair != c.want {
			t.Errorf("with the waits %v the verdict is %q, want a caveat about %q", c.waits, verdict, c.want)
		}
	}
}
