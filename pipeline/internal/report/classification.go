package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/sheet"
)

// classification is the analysis of a model that gives one class for each sample, or for each place in a sequence.
type classification struct {
	task      Task
	confusion *Confusion
	mistakes  ranking[mistake]
}

// mistake is a wrong prediction.
type mistake struct {
	sample, actual, predicted string
	probability               float64 // that the model gave its answer
	text                      string
	picture                   tensor.Tensor
	slices                    bool
}

func newClassification(t Task) *classification {
	c := &classification{task: t, confusion: NewConfusion(t.Classes, t.Ignore)}
	if t.NextToken {
		c.confusion.token = t.Text
	}
	return c
}

func (c *classification) add(p Prediction) {
	actual, predicted := p.classes()
	c.confusion.count(actual, predicted)
	channels := p.Output.Shape.Last()
	probabilities, worst, at := make([]float32, channels), float32(0), -1
	for place, class := range predicted {
		if class == actual[place] || class == noClass || c.confusion.ignores(actual[place]) {
			continue
		}
		copy(probabilities, p.Output.Float32s()[place*channels:])
		c.task.Link.Probabilities(probabilities, channels)
		confidence := slices.Max(probabilities)
		if channels == 1 {
			confidence = max(confidence, 1-confidence)
		}
		if confidence > worst {
			worst, at = confidence, place
		}
	}
	if at >= 0 {
		c.mistakes.offer(float64(worst), func() mistake {
			m := c.task.newMistake(p, c.confusion.Name(int(actual[at])), c.confusion.Name(int(predicted[at])), worst)
			if len(predicted) > 1 {
				m.sample, m.text = fmt.Sprint(p.Name, ", place ", at), c.task.textBefore(p, at+1)
			}
			return m
		})
	}
}

// mostLetters is how much of a text is shown.
const mostLetters = 160

func (t Task) newMistake(p Prediction, actual, predicted string, probability float32) mistake {
	m := mistake{sample: p.Name, actual: actual, predicted: predicted, probability: float64(probability)}
	if t.Picture {
		f := frame(p.Input, tensor.Tensor{})
		m.picture, m.slices = f.image(p.Input), f.isVolume()
	} else if t.Text != nil {
		if m.text = t.Text(tensor.View[int32](p.Input.Data)); len([]rune(m.text)) > mostLetters {
			m.text = string([]rune(m.text)[:mostLetters]) + "…"
		}
	}
	return m
}

// textBefore gives the end of the text of the first tokens.
func (t Task) textBefore(p Prediction, tokens int) string {
	if t.Text == nil {
		return ""
	}
	ids := tensor.View[int32](p.Input.Data)
	letters := []rune(t.Text(ids[:min(tokens, len(ids))]))
	if len(letters) > mostLetters/2 {
		return "…" + string(letters[len(letters)-mostLetters/2:])
	}
	return string(letters)
}

func (c *classification) sections() ([]Section, error) {
	mistakes, err := mistakeSection(c.mistakes.cases)
	return []Section{{Confusion: c.confusion}, scoreSection(c.confusion.scores(), "samples"), mistakes}, err
}

func mistakeSection(mistakes []mistake) (Section, error) {
	if len(mistakes) == 0 {
		return Section{}, nil
	}
	table := &Table{Head: []string{"", "sample", "actual", "predicted", "probability"}, Numbers: 4}
	if mistakes[0].text != "" {
		table.Head, table.Numbers, table.Wraps = slices.Insert(table.Head, 2, "text"), 5, true
	}
	var cells [][]sheet.Sample
	for i, m := range mistakes {
		row := []string{strconv.Itoa(i + 1), m.sample, m.actual, m.predicted, fmt.Sprintf("%.3f", m.probability)}
		if table.Wraps {
			row = slices.Insert(row, 2, m.text)
		}
		if table.Add(row...); m.picture.Data != nil {
			cells = append(cells, []sheet.Sample{{Fields: []sheet.Field{{Name: "image", Tensor: m.picture}}, Caption: row[0], Slices: m.slices}})
		}
	}
	pictures, err := drawSheets(cells, "As the model saw them")
	const text = "These are the wrong answers that the model was surest of. Some of them may be wrong labels."
	return Section{Title: "Most confident mistakes", Text: text, Pictures: pictures, Table: table}, err
}

// classScore counts one class's targets, its predictions, and those that are both.
type classScore struct {
	name                     string
	actual, predicted, right int
}

func (s classScore) f1() float64 { return 2 * float64(s.right) / float64(s.actual+s.predicted) }

func ratio(part, whole int) string {
	if whole == 0 {
		return "–"
	}
	return fmt.Sprintf("%.3f", float64(part)/float64(whole))
}

// mostScores is how many classes are listed.
const mostScores = 50

func scoreSection(scores []classScore, unit string) Section {
	text := "Precision is the share of a class's predictions that are right, and recall the share of its " + unit + " that are found."
	if len(scores) > mostScores {
		slices.SortStableFunc(scores, func(a, b classScore) int { return cmp.Compare(b.actual-b.right, a.actual-a.right) })
		text, scores = fmt.Sprintf("%s Of the %d classes, these are the %d that are missed most often.", text, len(scores), mostScores), scores[:mostScores]
	}
	table := &Table{Head: []string{"class", unit, "precision", "recall", "F1"}, Numbers: 1}
	for _, s := range scores {
		table.Add(s.name, strconv.Itoa(s.actual), ratio(s.right, s.predicted), ratio(s.right, s.actual), ratio(2*s.right, s.actual+s.predicted))
	}
	return Section{Title: "Each class", Text: text, Table: table}
}
