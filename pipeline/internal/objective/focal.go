package objective

import (
	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
)

// focal is the cross-entropy of Lin et al. (2017), in which targets that are predicted well count for less.
type focal struct {
	Gamma float64 `spec:"gamma" default:"2" min:"0" doc:"Each term is multiplied by (1 − p)^gamma. 0 gives the cross-entropy."`
	entropyOptions
}

func (*focal) Shorthand() string { return "gamma" }

// leastMiss keeps 1 − p above 0, where the derivative of a power below 1 is infinite.
const leastMiss = 1e-12

func (f *focal) measure(b *batch) (measured, error) {
	return f.over(b, func(l *classification) (measured, error) {
		logits, truth := l.logits, l.truth
		if l.channels() == 1 { // The logit is that of class 1, against 0 for class 0.
			logits = autodiff.Concat(2, logits.Const(0).Broadcast(logits.Shape), logits)
			truth = autodiff.Concat(2, truth.SubFrom(1), truth.Times(1))
		}
		weights, err := f.weights(l)
		if err != nil {
			return measured{}, err
		}
		if weights != nil {
			truth = truth.Mul(truth.Mul(weights).Sum(-1))
		}
		logP := logits.LogSoftmax()
		focus := logP.Apply(program.Exp).SubFrom(1).AtLeast(leastMiss).Pow(logP.Const(f.Gamma))
		loss := l.perTarget(truth.Mul(focus).Mul(logP))
		loss.mean = loss.mean.Times(-1)
		return loss, nil
	})
}
