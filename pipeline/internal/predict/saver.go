package predict

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/regrid"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages"
)

// Write saves a row for each sample of one pass, and counts the rows. The classes name the outputs, and may be nil.
func (j *Job) Write(ctx context.Context, outputs Outputs, path string, classes []string, log hclog.Logger) (rows int, err error) {
	w, err := j.newWriter(path, classes)
	if err != nil {
		return 0, err
	}
	rows, err = j.save(ctx, outputs, w.write, log)
	return rows, w.finish(err)
}

func (j *Job) save(ctx context.Context, outputs Outputs, write func(row []prediction) error, log hclog.Logger) (rows int, err error) {
	s := &saver{job: j, writer: write, data: j.model.Data, previous: -1}
	if s.skips, err = s.data.Skips(ctx); err != nil {
		return 0, err
	}
	err = outputs(ctx, stages.Options{OnSkip: s.skips.Note}, false, func(index int, outputs []tensor.Tensor) error { return s.add(ctx, index, outputs) })
	if err == nil {
		err = s.finish(log)
	}
	return s.rows, err
}

// saver turns outputs, which come in the source's order, into rows with a prediction for each head. It adds a row for each
// sample that was skipped, and keeps the ops from making a class of a NaN.
type saver struct {
	job    *Job
	writer func(row []prediction) error
	data   *stages.Dataset
	skips  *stages.Skips

	previous int          // the index of the last output, or -1
	last     []prediction // of which only the types are still valid
	rows     int

	withNaN, leftOut sampleList
	unmarked         tensor.DType // the type that could not mark those left out
}

func (s *saver) add(ctx context.Context, index int, outputs []tensor.Tensor) (err error) {
	if index <= s.previous { // A repeat has begun its next round.
		if err := s.endRound(); err != nil {
			return err
		}
	}
	row := make([]prediction, len(outputs))
	for i, output := range outputs {
		if row[i], err = s.job.finish(ctx, s.job.heads[i], index, output); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(row, func(p prediction) bool { return p.hasNaN }) {
		s.withNaN.add(row[0].sample)
	}
	s.last = row
	if err := s.addSkipped(s.previous, index); err != nil {
		return err
	}
	s.previous = index
	return s.write(row)
}

// finish makes a prediction of one head's output.
func (j *Job) finish(ctx context.Context, h *head, index int, output tensor.Tensor) (p prediction, err error) {
	var placement *regrid.Placement
	if h.onGrid {
		if output, placement, err = j.onGrid(h, index, output); err != nil {
			return p, err
		}
		p.grid = &placement.Grid
	}
	if h.decides && len(output.Shape) == len(h.shape) {
		classes := collector{shape: output.Shape, channels: output.Shape.Last(), decides: true}
		classes.put(0, output.Float32s())
		output = classes.values
	}
	p.sample, p.output, p.hasNaN = j.model.Data.SampleName(index), output, hasNaN(output.Float32s())
	if h.decides {
		if p.hasNaN { // The NaNs are needed again below.
			output = output.Clone()
		}
		output = asClasses(output)
		if placement != nil { // Its repeated edges must not add to the size of a component.
			clearUnseen(output, placement, 0)
		}
	}
	if p.result = output; len(h.ops) > 1 || len(h.ops) == 1 && !h.decides {
		if p.result, err = h.transform.Apply(ctx, index, output); err != nil {
			return p, err
		}
	}
	if p.hasNaN {
		p.unknown = h.unknownValues(p.output, p.result)
	}
	if placement != nil && len(p.result.Shape) >= 3 && p.result.Shape[:3].Equal(p.output.Shape[:3]) {
		clearUnseen(p.result, placement, 0)
	}
	return h.extend(p, j.format.hasEmptyCells), nil
}

// asClasses converts float32 class numbers in place. A NaN becomes 0.
func asClasses(t tensor.Tensor) tensor.Tensor {
	classes := tensor.View[int32](t.Data)
	for i, class := range t.Float32s() {
		if classes[i] = 0; class > 0 {
			classes[i] = int32(class)
		}
	}
	t.DType = tensor.Int32
	return t
}

func (s *saver) endRound() error {
	previous := s.previous
	s.previous = -1
	return s.addSkipped(previous, -1)
}

func (s *saver) addSkipped(before, after int) error {
	for _, index := range s.skips.Between(before, after) {
		if s.last[0].grid != nil { // A volume that cannot be read has no grid for a file to lie on.
			s.leftOut.add(s.data.SampleName(index))
			continue
		}
		row := make([]prediction, len(s.last))
		for i, like := range s.last {
			row[i] = prediction{
				sample: s.data.SampleName(index), result: tensor.New(like.result.DType, like.result.Shape...), hasNaN: true,
				output:  tensor.Of(slices.Repeat([]float32{float32(math.NaN())}, like.output.Shape.Size()), like.output.Shape...),
				unknown: slices.Repeat([]bool{true}, like.result.Shape.Size()),
			}
		}
		if err := s.write(row); err != nil {
			return err
		}
	}
	return nil
}

func (s *saver) write(row []prediction) error {
	for _, p := range row {
		if p.unknown != nil && !s.job.format.hasEmptyCells && !markUnknown(p.result, p.unknown) {
			s.leftOut.add(p.sample)
			s.unmarked = p.result.DType
			return nil
		}
	}
	s.rows++
	return s.writer(row)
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
		"to keep a row for each, save a .csv, or a .npy of floats or signed integers", s.unmarked, s.leftOut)
	if s.unmarked == tensor.Invalid {
		message = fmt.Sprintf("predict.save: there is no file for %v, which could not be read", s.leftOut)
	}
	if s.rows == 0 {
		return fmt.Errorf("nothing was saved: %s", message)
	}
	log.Warn(message, warning.Key, warning.MissingPrediction)
	return nil
}

// pointwiseOps keep each pixel in its place, and mix at most its channels.
var pointwiseOps = []string{"identity", "delay", "cast", "clip", "rescale", "normalize", "threshold", "remap", "one_hot", "argmax", "largest_component"}

// unknownValues marks the values of a result that a NaN in the output went into. It gives nil if the result shows them
// by itself. If the ops hide which they are, it marks all.
func (h *head) unknownValues(output, result tensor.Tensor) []bool {
	pointwise, decides, axes := true, !result.DType.IsFloat(), len(output.Shape)
	for i, op := range h.ops {
		if op.Kind == "argmax" && (i > 0 || !h.decides) {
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
