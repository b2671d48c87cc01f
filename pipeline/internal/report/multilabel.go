package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pipe/pipe/pipeline/internal/objective"
)

// multiLabel is the analysis of a model that decides on each class by itself.
type multiLabel struct {
	task       Task
	scores     []classScore
	all, exact int // the samples or pixels, and those that have every label right
	mistakes   ranking[mistake]
}

func newMultiLabel(t Task) *multiLabel {
	m, names := &multiLabel{task: t, scores: make([]classScore, t.Output.Last())}, NewConfusion(t.Classes, nil)
	for class := range m.scores {
		m.scores[class].name = names.Name(class)
	}
	return m
}

func (m *multiLabel) add(p Prediction) {
	logits, targets, worst := p.Output.Float32s(), p.Target.Float32s(), float32(-1)
	for first := 0; first < len(logits); first += len(m.scores) {
		wrong := false
		for class := range m.scores {
			logit, target := logits[first+class], targets[first+class]
			if m.task.Ignore != nil && target == float32(*m.task.Ignore) {
				continue
			}
			if m.scores[class].count(target > 0.5, logit > 0); target > 0.5 != (logit > 0) {
				wrong, worst = true, max(worst, logit, -logit)
			}
		}
		if m.all++; !wrong {
			m.exact++
		}
	}
	if worst >= 0 && len(logits) == len(m.scores) {
		m.mistakes.offer(float64(worst), func() mistake {
			probability := []float32{worst}
			objective.Sigmoid.Probabilities(probability, 1)
			return m.task.newMistake(p, m.labels(targets, 0.5), m.labels(logits, 0), probability[0])
		})
	}
}

func (s *classScore) count(actual, predicted bool) {
	if actual {
		s.actual++
	}
	if predicted {
		s.predicted++
	}
	if actual && predicted {
		s.right++
	}
}

func (m *multiLabel) labels(values []float32, above float32) string {
	var names []string
	for class, v := range values {
		if v > above {
			names = append(names, m.scores[class].name)
		}
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

func (m *multiLabel) sections() ([]Section, error) {
	unit := "samples"
	if len(m.task.Output) > 1 {
		unit = "pixels"
	}
	mistakes, err := mistakeSection(m.mistakes.cases)
	lead := fmt.Sprintf("A label is predicted when its logit is above 0, and %s of the %s have every label right.", percent(float64(m.exact)/float64(m.all)), unit)
	return []Section{{Text: lead}, scoreSection(m.scores, unit), mistakes}, err
}
