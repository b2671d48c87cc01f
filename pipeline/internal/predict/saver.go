package predict

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages"
)

// saver turns outputs, which come in the source's order, into the rows of a file. It adds a row for each sample that was
// skipped, and keeps the ops from making a class of a NaN.
type saver struct {
	job    *Job
	writer writer
	data   *stages.Dataset
	skips  *stages.Skips

	previous    int         // the index of the last output, or -1
	last        tensor.Type // of its result
	outputShape tensor.Shape
	rows        int

	withNaN, leftOut sampleList
}

func (s *saver) add(ctx context.Context, index int, output tensor.Tensor) error {
	result, err := s.job.ops.Apply(ctx, index, output)
	if err != nil {
		return err
	}
	if index <= s.previous { // A repeat has begun its next round.
		if err := s.endRound(); err != nil {
			return err
		}
	}
	p := prediction{sample: s.data.SampleName(index), output: output, result: result}
	if hasNaN(output.Float32s()) {
		s.withNaN.add(p.sample)
		p.unknown = s.job.unknownValues(output, result)
	}
	p = s.job.extend(p)
	s.last, s.outputShape = tensor.Type{DType: result.DType, Shape: slices.Clone(p.result.Shape)}, slices.Clone(output.Shape)
	if err := s.addSkipped(s.previous, index); err != nil {
		return err
	}
	s.previous = index
	return s.write(p)
}

func (s *saver) endRound() error {
	previous := s.previous
	s.previous = -1
	return s.addSkipped(previous, -1)
}

func (s *saver) addSkipped(before, after int) error {
	for _, index := range s.skips.Between(before, after) {
		p := prediction{sample: s.data.SampleName(index), result: tensor.New(s.last.DType, s.last.Shape...)}
		p.output = tensor.Of(slices.Repeat([]float32{float32(math.NaN())}, s.outputShape.Size()), s.outputShape...)
		p.unknown = slices.Repeat([]bool{true}, s.last.Shape.Size())
		if err := s.write(p); err != nil {
			return err
		}
	}
	return nil
}

func (s *saver) write(p prediction) error {
	if p.unknown != nil && !s.job.format.hasEmptyCells && !markUnknown(p.result, p.unknown) {
		s.leftOut.add(p.sample)
		return nil
	}
	s.rows++
	return s.writer.write(p)
}

// finish adds the samples that were skipped after the last output, and gives the warnings.
func (s *saver) finish(log hclog.Logger) error {
	if s.previous < 0 {
		return errNoSamples
	}
	if err := s.endRound(); err != nil {
		return err
	}
	if s.withNaN.count > 0 {
		log.Warn(fmt.Sprintf("data.predict: the output is NaN for %v, so there is no prediction there; look for NaN in the inputs", s.withNaN),
			warning.Key, warning.NaNPrediction)
	}
	if s.leftOut.count == 0 {
		return nil
	}
	message := fmt.Sprintf("predict.save: %v has no value for a missing prediction, so the saved samples leave out %v; "+
		"to keep a row for each, save a .csv, or a .npy of floats or signed integers", s.last.DType, s.leftOut)
	if s.rows == 0 {
		return fmt.Errorf("nothing was saved: %s", message)
	}
	log.Warn(message, warning.Key, warning.MissingPrediction)
	return nil
}

// pointwiseOps keep each pixel in its place, and mix at most its channels.
var pointwiseOps = []string{"identity", "delay", "cast", "clip", "rescale", "normalize", "threshold", "remap", "one_hot", "argmax"}

// unknownValues marks the values of a result that a NaN in the output went into. It gives nil if the result shows them
// by itself. If the ops hide which they are, it marks all.
func (j *Job) unknownValues(output, result tensor.Tensor) []bool {
	pointwise, decides, axes := true, !result.DType.IsFloat(), len(output.Shape)
	for _, op := range j.spec.Ops {
		if op.Kind == "argmax" {
			axes--
		}
		pointwise = pointwise && slices.Contains(pointwiseOps, op.Kind)
		decides = decides || slices.Contains([]string{"argmax", "threshold", "cast", "clip", "expr"}, op.Kind)
	}
	if !decides {
		return nil
	}
	// The leading axes that no op changes give the places, each of which has some values in the output and in the result.
	places := 1
	for axis := 0; pointwise && axis < min(axes, len(result.Shape)) && output.Shape[axis] == result.Shape[axis]; axis++ {
		places *= output.Shape[axis]
	}
	var unknown []bool
	for values := range slices.Chunk(output.Float32s(), output.Shape.Size()/places) {
		nan := hasNaN(values)
		for range result.Shape.Size() / places {
			unknown = append(unknown, nan)
		}
	}
	return unknown
}

func hasNaN(values []float32) bool {
	return slices.ContainsFunc(values, func(value float32) bool { return math.IsNaN(float64(value)) })
}

// unknownMark gives the bytes of NaN or -1, or nil if a type can hold neither.
func unknownMark(dtype tensor.DType) []byte {
	mark := -1.0
	if dtype.IsFloat() {
		mark = math.NaN()
	}
	stored := tensor.Of([]float64{mark}, 1).As(dtype)
	if tensor.View[float64](stored.As(tensor.Float64).Data)[0] >= 0 {
		return nil
	}
	return stored.Data
}

// markUnknown writes the unknownMark over some values, and reports whether their type has one.
func markUnknown(t tensor.Tensor, unknown []bool) bool {
	mark := unknownMark(t.DType)
	for i, marked := range unknown {
		if marked {
			copy(t.Data[i*len(mark):], mark)
		}
	}
	return mark != nil
}

// sampleList counts samples, and names the first of them.
type sampleList struct {
	count int
	names []string
}

const mostNames = 20

func (l *sampleList) add(name string) {
	if l.count++; l.count <= mostNames {
		l.names = append(l.names, name)
	}
}

func (l sampleList) String() string {
	switch names := strings.Join(l.names, ", "); {
	case l.count == 1:
		return "sample " + names
	case l.count > mostNames:
		return fmt.Sprintf("samples %s and %d more", names, l.count-mostNames)
	default:
		return "samples " + names
	}
}
