package infer

import (
	"errors"
	"slices"

	"github.com/pipe/pipe/internal/preprocessing"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/onnx"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/stages"
)

// surround gives a graph the steps that pipe predict takes before the model and after it. It lists those that the graph
// cannot take, which its user then has to.
func (m *Model) surround(graph *onnx.Model, s *result.Signature, inputs []result.FieldType) (leftOut []string, _ error) {
	intake, err := m.intake(s, inputs, nil)
	if err != nil {
		return nil, usage.Wrap(err)
	}
	var fields []stages.SampleField
	for _, input := range inputs {
		fields = append(fields, stages.SampleField{Name: input.Name, Type: input.Type()})
	}
	if graph.Before, err = intake.Describe(fields); err != nil {
		return nil, usage.Errorf("the run's preprocessing has %w, which an ONNX file cannot hold; export without --preprocess, and follow the file's input_ops", err)
	}
	section := m.predictSection(s, intake)
	for _, part := range []struct {
		applies bool
		text    string
	}{
		{intake.Tokenizes(), "the tokenizer and the padding, so give it ids"},
		{intake.ReadsVolumes(), "reorienting and resampling, so give it a volume as pipe peek shows it before any op"},
		{section.Tile != nil, "cutting into tiles, so give it one tile, which its ops take for the whole sample"},
		{len(section.Flips) > 0, "predict.flips"},
		{len(section.Outputs) > 0, "predict.outputs and what is applied to them, so its output is the last layer's"},
	} {
		if part.applies {
			leftOut = append(leftOut, part.text)
		}
	}
	if len(section.Outputs) == 0 {
		if graph.After, err = m.postprocessing(section); err != nil {
			leftOut = append(leftOut, err.Error()+" in predict, and all after it")
		}
	}
	return leftOut, nil
}

// postprocessing gives the steps of a predict section, as far as they can be described.
func (m *Model) postprocessing(section predict.Spec) (steps []preprocessing.Step, _ error) {
	output := stages.SampleField{Name: onnx.OutputField, Type: tensor.Type{DType: tensor.Float32, Shape: m.Network.OutputShape()}}
	if section.Unscale != "" {
		undo, err := m.Plan.Unscaling(section.Unscale, output.Type.Shape)
		if err != nil {
			return nil, errors.New("unscale")
		}
		steps = append(steps, preprocessing.Step{Op: undo, Inputs: []string{output.Name}, Output: output.Name, Type: output.Type})
	}
	ops, _, err := stages.DescribeOps(section.Ops, []stages.SampleField{output})
	return slices.Concat(steps, ops), err
}
