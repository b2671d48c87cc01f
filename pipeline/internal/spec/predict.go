package spec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/preprocessing"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// OutputLayers gives the positions of the layers that predict.outputs names.
func (p *Plan) OutputLayers(faults *schema.Faults) (layers []int) {
	if p.Spec.Predict == nil || p.Model == nil {
		return nil
	}
	for i, name := range p.Spec.Predict.Outputs {
		switch layer, ok := p.Model.OutputPosition(name); {
		case !ok:
			faults.Errorf(p.Spec.Predict.At("outputs").Item(i), "%q is no layer%s", name, schema.Suggest(name, p.Model.Names()))
		case slices.Contains(layers, layer):
			faults.Errorf(p.Spec.Predict.At("outputs").Item(i), "outputs lists the layer %s twice", p.Model.Layers[layer].Name)
		default:
			layers = append(layers, layer)
		}
	}
	return layers
}

// Comparison says what the losses or the metrics compare a layer with, which has so many channels.
func (p *Plan) Comparison(layer, channels int) objective.Comparison {
	c, found := p.Objective.Comparison(func(output string) bool {
		at, ok := p.Model.OutputPosition(output)
		return ok && at == layer
	}, channels)
	if !found && p.Model.GivesPublishedLogits(layer) && channels > 1 {
		c.Link = objective.Softmax
	}
	return c
}

// heads describes the outputs that are predicted, from their shapes for each padded length. It gives nil after a fault.
func (p *Plan) heads(shapes [][]tensor.Shape, faults *schema.Faults) (heads []predict.Head) {
	section, last := p.Spec.Predict, len(p.Model.Layers)-1
	layers, names := p.OutputLayers(faults), section.Outputs
	if layers == nil {
		layers, names = []int{last}, []string{"output"}
	}
	for i, layer := range layers {
		h := predict.Head{Name: names[i], Main: i == max(slices.Index(layers, last), 0)}
		for _, own := range shapes {
			if h.Shapes = append(h.Shapes, own[i]); own[i] == nil {
				faults.Errorf(section.Place, "the layer %s has no row for each sample of a batch, so there is no output for each; keep axis 0", p.Model.Layers[layer].Name)
				return nil
			}
		}
		c := p.Comparison(layer, h.Shapes[0].Last())
		h.Comparison, h.Labelled = c, layer == last && c.Targets == nil || slices.Contains(c.Targets, "label")
		heads = append(heads, h)
	}
	return heads
}

// PredictJob checks the predict section against a dataset, and against the model's outputs for samples with the given
// fields, or for their tiles. It gives nil after a fault.
func (p *Plan) PredictJob(data *stages.Dataset, fields []stages.Field, outputs [][]tensor.Shape, faults *schema.Faults) *predict.Job {
	m := predict.Model{Heads: p.heads(outputs, faults), Data: data}
	if m.Heads == nil {
		return nil
	}
	if input, ok := p.inputField(fields, new(schema.Faults)); ok {
		m.Input = input
	} else { // The layers name their inputs themselves.
		m.Input = fields[0]
	}
	m.Crops = func() bool { return m.Input.Type.Shape.Known() && p.KeepsScale(m.Input) }
	if p.Tile() != nil && !p.checkTile(p.Tile().Input(m.Input).Fields[0], m.Heads, faults) {
		return nil
	}
	if section := p.Spec.Predict; section.Unscale != "" {
		main := m.Heads[slices.IndexFunc(m.Heads, func(h predict.Head) bool { return h.Main })]
		if err := p.CanUnscale(section.Unscale, main.Shapes[0]); err != nil {
			faults.Errorf(section.At("unscale"), "%v", err)
			return nil
		}
		m.Unscaler = func() func([]float32) { return p.Unscaler(section.Unscale, main.Shapes[0]) }
	}
	return predict.Compile(p.Spec.Predict, m, p.env(step.Predict), faults)
}

// trainingFields names the fields of the training set, or of the one that the plan recalls.
func (p *Plan) trainingFields() (names []string) {
	if p.trained == nil && p.Data[step.Train] != nil {
		return fieldNames(p.Data[step.Train].Fields())
	}
	for _, field := range p.trainedFields {
		names = append(names, field.Name)
	}
	return names
}

// CanUnscale says why an output of one sample's shape cannot be brought back to a target's first units.
func (p *Plan) CanUnscale(target string, output tensor.Shape) error {
	if p.Spec.Data.Train == nil {
		return errors.New("unscale undoes the ops of data.train, but there is none; use a rescale in ops")
	}
	known := p.trainingFields()
	_, err := p.Spec.Data.Train.Unscaling(target, known, output.Last(), nil)
	if err != nil && !slices.Contains(known, target) {
		return fmt.Errorf("data.train has no field %q%s", target, schema.Suggest(target, known))
	}
	return err
}

// Unscaling gives the map that brings outputs back to a target's first units, once the data has been measured.
func (p *Plan) Unscaling(target string, output tensor.Shape) (undo preprocessing.Affine, _ error) {
	if err := p.CanUnscale(target, output); err != nil {
		return undo, err
	}
	found, err := p.Spec.Data.Train.Unscaling(target, p.trainingFields(), output.Last(), new(p.Findings()))
	for channel := 0; err == nil && channel < output.Last(); channel++ {
		scale, offset := found.At(channel)
		undo.Scale, undo.Offset = append(undo.Scale, scale), append(undo.Offset, offset)
	}
	return undo, err
}

// Unscaler gives a function that applies the Unscaling in place, or nil if there is none.
func (p *Plan) Unscaler(target string, output tensor.Shape) func(values []float32) {
	undo, err := p.Unscaling(target, output)
	if err != nil {
		return nil
	}
	return func(values []float32) {
		for i, v := range values {
			values[i] = float32(float64(v)*undo.Scale[i%output.Last()] + undo.Offset[i%output.Last()])
		}
	}
}

func fieldNames(fields []stages.Field) (names []string) {
	for _, field := range fields {
		names = append(names, field.Name)
	}
	return names
}

// inputField finds the one of a dataset's fields that the model's first layer reads.
func (p *Plan) inputField(fields []stages.Field, faults *schema.Faults) (_ stages.Field, ok bool) {
	names := fieldNames(fields)
	if at := slices.Index(names, p.Model.InputField(step.Predict, names, faults)); at >= 0 {
		return fields[at], true
	}
	return stages.Field{}, false
}

func (p *Plan) compilePredict(compiled *step.Compiled, faults *schema.Faults) {
	section, phase := p.Spec.Predict, compiled.Phase(step.Predict)
	if len(section.Outputs) == 0 && (len(phase.Output) == 0 || phase.Output[0] != phase.Sizes[0]) {
		faults.Errorf(section.Place, "the model gives %v for a batch of %d, so there is no output for each sample; keep axis 0", phase.Output, phase.Sizes[0])
		return
	}
	p.Predict = p.PredictJob(p.Data[step.Predict], p.Data[step.Predict].Fields(), phase.SampleOutputs, faults)
	if section.Save == "" && len(section.Ops) > 0 {
		faults.Errorf(section.At("ops"), "ops work on what is saved, but nothing is; add save")
	}

	if section.Save != "" && len(section.Outputs) == 0 {
		for _, head := range p.Model.SideHeads() {
			faults.NamedWarnf(warning.UnsavedHead, head.Place(), "%s is a second output of the model, but predict saves only the last layer, %s; "+
				"to save both, write outputs: [%[2]s, %[1]s] in predict", head.Name, p.Model.Layers[len(p.Model.Layers)-1].Name)
		}
	}
	if section.Ensemble && (p.Spec.Train.Folds == 0 || section.Save == "") {
		faults.Errorf(section.At("ensemble"), "ensemble saves the mean of the predictions of all folds, so it needs train.folds and predict.save")
	}
	if path := section.Weights.Path; path != "" {
		p.Model.CheckFile(&model.WeightsFile{Place: section.At("weights"), Path: path}, faults)
	}
	if section.Weights.Choice == predict.Best && p.Data[step.Train] != nil && !slices.ContainsFunc(p.Spec.Callbacks, callback.SavesBest) {
		faults.Errorf(section.At("weights"), "nothing saves the best weights; add the callback checkpoint, or use weights: last")
	}
}
