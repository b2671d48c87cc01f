package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/sheet"
)

// Prediction is one sample's output, beside what it should have been.
type Prediction struct {
	Name           string
	Output, Target tensor.Tensor // both Float32
	Image          tensor.Tensor // set if the output is a mask over it
}

// Samples is the predictions for the first samples of a dataset, or the reason why there are none.
type Samples struct {
	Dataset     string
	Predictions []Prediction
	Err         error

	Classifies bool     // whether the outputs are logits of classes
	Classes    []string // their names, where known
	Ignore     *int     // a class of target that does not count
}

// sampleSection never fails a run that has done its work: it says what went wrong instead.
func sampleSection(s *Samples) Section {
	if s == nil || s.Err == nil && len(s.Predictions) == 0 {
		return Section{}
	}
	section, err := Section{Title: "Sample predictions"}, s.Err
	if err == nil && s.Predictions[0].Image.Data != nil {
		section.Pictures, err = Masks(s.Predictions)
	}
	switch {
	case err != nil:
		section.Text = fmt.Sprintf("None could be made: %v.", err)
		return section
	case s.Classifies:
		section.Confusion = NewConfusion(s.Predictions, s.Classes, s.Ignore)
	default:
		section.Charts = []Chart{Scatter(s.Predictions)}
	}
	section.Text = fmt.Sprintf("These come from the first %d samples of data.%s.", len(s.Predictions), s.Dataset)
	if section.Pictures != nil {
		section.Text += " Each class but the first has a colour, and the table counts pixels."
	}
	return section
}

// The most predictions that are drawn one by one.
const (
	maxPoints = 1000
	maxMasks  = 9
)

// maxMaskSide is the longest side that a mask is drawn from. Drawing takes many times an image's own memory.
const maxMaskSide = 400

// Scatter plots outputs against targets of the same size.
func Scatter(predictions []Prediction) Chart {
	var series Series
	// Taking values at even intervals covers every sample.
	stride, seen := (len(predictions)*predictions[0].Output.Shape.Size()-1)/maxPoints+1, 0
	for _, p := range predictions {
		for i, target := range p.Target.Float32s() {
			if seen++; seen%stride == 0 {
				series.Add(float64(target), float64(p.Output.Float32s()[i]))
			}
		}
	}
	return Chart{Title: "Output against target", XLabel: "target", Series: []Series{series}, Scatter: true}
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

func argMax(values []float32) int32 { return int32(max(slices.Index(values, slices.Max(values)), 0)) }

// NewConfusion counts the classes of predictions, but for targets of the class to ignore, which may be nil.
func NewConfusion(predictions []Prediction, names []string, ignore *int) *Confusion {
	c := &Confusion{names: names, counts: map[outcome]int{}}
	for _, p := range predictions {
		actual, predicted := p.classes()
		for i, class := range actual {
			if ignore == nil || int(class) != *ignore {
				c.counts[outcome{int(class), int(predicted[i])}]++
			}
		}
	}
	return c
}

// grey adds up the channels of an image, so that every colour in its picture is a mask's.
func grey(image tensor.Tensor) tensor.Tensor {
	sums := tensor.New(tensor.Float32, image.Shape[:2]...)
	for i, value := range image.As(tensor.Float32).Float32s() {
		sums.Float32s()[i/image.Shape[2]] += value
	}
	return sums
}

// subsample keeps one row and column in every step.
func subsample(image tensor.Tensor, step int) tensor.Tensor {
	kept := tensor.New(image.DType, image.Shape.With(0, (image.Shape[0]-1)/step+1).With(1, (image.Shape[1]-1)/step+1)...)
	for y := range kept.Shape[0] {
		from, to := image.Row(y*step), kept.Row(y)
		for x := range kept.Shape[1] {
			copy(to.Row(x).Data, from.Row(x*step).Data)
		}
	}
	return kept
}

// Masks lays the targets of the first predictions over their images, and then their outputs.
func Masks(predictions []Prediction) ([]Picture, error) {
	pictures, samples := []Picture{{Title: "Targets"}, {Title: "Predictions"}}, [2][]sheet.Sample{}
	for _, p := range predictions[:min(len(predictions), maxMasks)] {
		actual, predicted := p.classes()
		step := (slices.Max(p.Image.Shape[:2])-1)/maxMaskSide + 1
		image := grey(subsample(p.Image, step))
		for i, classes := range [][]int32{actual, predicted} {
			mask := subsample(tensor.Of(classes, p.Output.Shape[:2]...), step)
			fields := []sheet.Field{{Name: "image", Tensor: image}, {Name: "mask", Tensor: mask}}
			samples[i] = append(samples[i], sheet.Sample{Fields: fields, Caption: p.Name})
		}
	}
	for i := range pictures {
		var err error
		if pictures[i].Image, err = sheet.Draw(samples[i]); err != nil {
			return nil, err
		}
	}
	return pictures, nil
}
