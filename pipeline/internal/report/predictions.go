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

// Samples is what a model predicted for a dataset, or the reason why it could not.
type Samples struct {
	Dataset   string
	Whole     bool       // whether all of its samples were added, and not only the first
	Confusion *Confusion // nil unless the outputs are logits of classes
	Err       error

	count int
	drawn []Prediction
}

// Add counts a prediction, and copies its output if it will be drawn.
func (s *Samples) Add(p Prediction) {
	if s.count++; s.Confusion != nil {
		s.Confusion.Add(p)
	}
	if s.Confusion == nil || p.Image.Data != nil {
		p.Output = p.Output.Clone()
		s.drawn = append(s.drawn, p)
	}
}

// sampleSection never fails a run that has done its work: it says what went wrong instead.
func sampleSection(s *Samples) Section {
	if s == nil || s.Err == nil && s.count == 0 {
		return Section{}
	}
	section, err := Section{Title: "Sample predictions"}, s.Err
	if err == nil && s.Confusion != nil && s.drawn != nil {
		section.Pictures, err = Masks(s.drawn)
	}
	if err != nil {
		section.Text = fmt.Sprintf("None could be made: %v.", err)
		return section
	}
	if section.Confusion = s.Confusion; s.Confusion == nil {
		section.Charts = []Chart{Scatter(s.drawn)}
	}
	extent := "the first"
	if s.Whole {
		extent = "all"
	}
	section.Text = fmt.Sprintf("These come from %s %d samples of data.%s.", extent, s.count, s.Dataset)
	if section.Pictures != nil {
		section.Text += " Each class but the first has a colour, and the table counts pixels."
	}
	return section
}

// The most predictions that are drawn one by one.
const (
	maxPoints = 1000
	MaxMasks  = 9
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
	for _, p := range predictions[:min(len(predictions), MaxMasks)] {
		actual, predicted := p.classes()
		step := (slices.Max(p.Image.Shape[:2])-1)/maxMaskSide + 1
		image := grey(subsample(p.Image, step))
		for i, classes := range [][]int32{actual, predicted} {
			for pixel, class := range classes {
				if class == noClass {
					classes[pixel] = 0 // which has no colour
				}
			}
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
