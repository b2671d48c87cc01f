package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/objective"
)

// Prediction is one sample's output, beside what it should have been.
type Prediction struct {
	Name           string
	Output, Target tensor.Tensor // both Float32
	Input          tensor.Tensor // set if it is a picture, a volume or tokens
}

// Task is what a model is for, as far as that decides how its predictions are shown.
type Task struct {
	objective.Comparison
	Output, Target tensor.Shape // of one sample
	Picture        bool         // whether the input is an image or a volume
	Classes        []string     // may be nil
	// Text gives the text of some tokens, if the input is tokens. With NextToken, so are the classes.
	Text      func(ids []int32) string
	NextToken bool
	// Unscale brings outputs and targets to the target's first units, in place. It may be nil.
	Unscale func(values []float32)
}

// analysis turns predictions into sections of a page.
type analysis interface {
	// add must copy whatever it keeps of the output.
	add(p Prediction)
	// sections gives first the one that the text about the samples goes into.
	sections() ([]Section, error)
}

// Samples is what a model predicted for a dataset, or the reason why it could not.
type Samples struct {
	Dataset string
	Whole   bool // whether all of its samples were added, and not only the first
	Err     error

	analysis analysis
	count    int
}

// NewSamples starts on a dataset's predictions.
func NewSamples(dataset string, t Task) *Samples {
	s := &Samples{Dataset: dataset}
	switch {
	case t.Link == objective.Identity:
		s.analysis = &regression{task: t}
	case t.Link == objective.Sigmoid && t.Output.Last() > 1 && t.Target.Size() == t.Output.Size():
		s.analysis = newMultiLabel(t)
	case t.Picture && len(t.Output) > 2:
		s.analysis = &segmentation{confusion: NewConfusion(t.Classes, t.Ignore)}
	default:
		s.analysis = newClassification(t)
	}
	return s
}

// Add takes one more prediction.
func (s *Samples) Add(p Prediction) {
	s.count++
	s.analysis.add(p)
}

// sampleSections never fails a run that has done its work: it says what went wrong instead.
func sampleSections(s *Samples) []Section {
	const title = "Sample predictions"
	if s == nil || s.Err == nil && s.count == 0 {
		return nil
	}
	var sections []Section
	err := s.Err
	if err == nil {
		sections, err = s.analysis.sections()
	}
	if err != nil {
		return []Section{{Title: title, Text: fmt.Sprintf("None could be made: %v.", err)}}
	}
	extent := "the first"
	if s.Whole {
		extent = "all"
	}
	sections[0].Title, sections[0].Text = title, fmt.Sprintf("These come from %s %d samples of data.%s. %s", extent, s.count, s.Dataset, sections[0].Text)
	return sections
}

// mostCases is how many of the worst predictions are listed or drawn.
const mostCases = 9

// ranking keeps the cases that are worst. Of equal ones it keeps the earliest.
type ranking[T any] struct {
	cases  []T
	scores []float64
}

// offer calls describe only if the case is kept.
func (r *ranking[T]) offer(badness float64, describe func() T) {
	at := slices.IndexFunc(r.scores, func(other float64) bool { return badness > other })
	if at < 0 {
		at = len(r.scores)
	}
	if at < mostCases && !math.IsNaN(badness) {
		kept := min(len(r.cases), mostCases-1)
		r.cases, r.scores = slices.Insert(r.cases[:kept], at, describe()), slices.Insert(r.scores[:kept], at, badness)
	}
}

// classes gives the class of each pixel of the target and of the output, which is logits. One channel stands for two classes.
func (p Prediction) classes() (actual, predicted []int32) {
	channels := p.Output.Shape.Last()
	pixels := p.Output.Shape.Size() / channels
	actual, predicted = make([]int32, 0, pixels), make([]int32, 0, pixels)
	for values := range slices.Chunk(p.Output.Float32s(), channels) {
		if channels == 1 {
			values = []float32{0, values[0]}
		}
		predicted = append(predicted, argMax(values))
	}
	for values := range slices.Chunk(p.Target.Float32s(), p.Target.Shape.Size()/pixels) {
		if len(values) == 1 {
			actual = append(actual, int32(math.Round(float64(values[0]))))
		} else {
			actual = append(actual, argMax(values))
		}
	}
	return actual, predicted
}

// noClass is the class of logits that hold a NaN.
const noClass = math.MinInt32

func argMax(values []float32) (class int32) {
	for i, value := range values {
		if math.IsNaN(float64(value)) {
			return noClass
		}
		if value > values[class] {
			class = int32(i)
		}
	}
	return class
}
