package compare

import "fmt"

// negligibleWait is the share of the time below which a variant counts as never waiting for input.
const negligibleWait = 0.01

// Verdict says in one line what the trials showed. waits holds the share of its time that each variant waited for input.
func (r Rates) Verdict(names []string, waits []float64) string {
	ranking := r.Ranking()
	winner, ok := r.Winner()
	if !ok {
		resolution := 0.0
		for variant := 1; variant < len(r); variant++ {
			speedUp := r.SpeedUp(variant, 0)
			resolution = max(resolution, speedUp.High/speedUp.Estimate-1)
		}
		return fmt.Sprintf("No winner: these trials could have shown a difference of %.1f%% or more. More --trials would show smaller ones.", 100*resolution)
	}
	loser := 0
	if winner == 0 {
		loser = ranking[1]
	}
	s := r.SpeedUp(winner, loser)
	verdict := fmt.Sprintf("%s wins: %.2f× as fast as %s (95%% interval %.2f to %.2f).", names[winner], s.Estimate, names[loser], s.Low, s.High)
	if second := ranking[1]; second != loser && r.SpeedUp(winner, second).Low <= 1 {
		verdict += fmt.Sprintf(" It cannot be told apart from %s.", names[second])
	}
	if max(waits[winner], waits[loser]) < negligibleWait {
		verdict += fmt.Sprintf(" But neither %s nor %s waited for input, so faster loading is not the cause: look to the step itself, "+
			"or to workers that take cores from it.", names[winner], names[loser])
	}
	return verdict
}
