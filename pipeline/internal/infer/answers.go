package infer

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/result"
)

// mostKeptValues is the size of the largest output that is kept in the result when it is also saved.
const mostKeptValues = 4096

// describe copies what is to be kept of a sample's answers.
func (m *member) describe(sample string, answers []predict.Answer, in Inputs) result.Prediction {
	p := result.Prediction{Sample: sample}
	for _, a := range answers {
		name := m.className(a.Head)
		if m.intake.ContinuesText() && a.Main && len(a.Logits.Shape) == 2 { // Only the last place says what comes next.
			if a.Logits = a.Logits.Row(a.Logits.Shape[0] - 1); len(a.Result.Shape) > 0 {
				a.Result = a.Result.Row(a.Result.Shape[0] - 1)
			}
			name = func(token int) string { return m.tokenizers[0].Decode([]int32{int32(token)}) }
		}
		var kept result.Array
		if a.Result.Data != nil && (in.Save == "" || a.Result.Shape.Size() <= mostKeptValues) {
			kept.Tensor = a.Result.Clone()
		}
		if len(m.section.Outputs) > 0 {
			if p.Outputs == nil {
				p.Outputs = map[string]result.Array{}
			}
			p.Outputs[a.Name] = kept
		}
		if a.Main {
			p.Output = kept
		}
		if a.Logits.Data != nil && len(a.Logits.Shape) <= 1 && (a.Main || p.Class == nil) {
			classify(&p, a, name, in.Top)
		}
	}
	return p
}

// className names a head's classes, by the field that it was trained to predict.
func (m *member) className(h predict.Head) func(class int) string {
	var names []string
	if h.Labelled {
		names = m.signature.Classes
	}
	for _, target := range h.Targets {
		if own := m.signature.ColumnNames(target, h.Shapes[0].Last()); own != nil && len(h.Shapes[0]) == 1 {
			names = own
			break
		}
	}
	return func(class int) string {
		if class < len(names) {
			return names[class]
		}
		return strconv.Itoa(class)
	}
}

func classify(p *result.Prediction, a predict.Answer, name func(int) string, top int) {
	probabilities := slices.Clone(a.Logits.Float32s())
	a.Link.Probabilities(probabilities, len(probabilities))
	multiLabel := a.Link == objective.Sigmoid && len(probabilities) > 1
	if len(probabilities) == 1 {
		probabilities = []float32{1 - probabilities[0], probabilities[0]}
	}
	order := make([]int, len(probabilities))
	for class := range order {
		order[class] = class
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(probabilities[b], probabilities[a]) })
	describe := func(class int) result.ClassProbability {
		// The shortest decimal that gives the float32 is all that is known of it.
		probability, _ := strconv.ParseFloat(strconv.FormatFloat(float64(probabilities[class]), 'g', -1, 32), 64)
		return result.ClassProbability{Class: name(class), Probability: probability}
	}
	best := describe(order[0])
	p.Class, p.Probability, p.Top, p.Labels = &best.Class, &best.Probability, nil, nil
	for _, class := range order[:min(top, len(order))] {
		p.Top = append(p.Top, describe(class))
	}
	if multiLabel {
		p.Labels = []string{}
	}
	for _, class := range order {
		if multiLabel && probabilities[class] > 0.5 {
			p.Labels = append(p.Labels, name(class))
		}
	}
}
