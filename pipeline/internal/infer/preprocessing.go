package infer

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/pipeline/internal/dynamic"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// inputsOf builds the model, and gives the fields that its outputs depend on.
func (m *Model) inputsOf(s *result.Signature, faults *schema.Faults) []result.FieldType {
	p, _ := dynamic.Lower(m.Network, s.Dataset, dynamic.BatchOf(2, result.TypesOf(s.Fields)), m.Plan.OutputLayers(faults), faults)
	if p == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Fields), func(field result.FieldType) bool { return !dynamic.Reads(p, field.Name) })
}

// intake reads new inputs as the run's validation data was read. Without any, it follows the test, the predictions or the
// training. If the run predicts by tiles or on windows, it follows the predictions, whose samples are whole and hold no future.
func (m *Model) intake(s *result.Signature, inputs []result.FieldType, tokenizers []tokenizer.Named) (*stages.Intake, error) {
	data := &m.Spec.Data
	section := *cmp.Or(data.Validation, data.Test, data.Predict, data.Train)
	if data.Predict != nil && (m.Plan.Tile() != nil || data.Predict.Windowed()) {
		section = *data.Predict
	}
	if section.Source.Kind == "" && data.Train != nil { // It is held out of the training source.
		section.Source = data.Train.Source
	}
	var fields []stages.SampleField
	var wanted []string
	for _, field := range slices.Concat(s.Fields, s.Trained()) {
		if !slices.ContainsFunc(fields, func(f stages.SampleField) bool { return f.Name == field.Name }) {
			fields = append(fields, stages.SampleField{Name: field.Name, Type: field.Type()})
		}
	}
	for _, input := range inputs {
		wanted = append(wanted, input.Name)
	}
	return stages.NewIntake(&section, fields, wanted, s.Findings, tokenizers)
}

// predictSection gives the spec's own, or else what suits the model: a scaled target comes back in its own units. A model
// that was only ever given patches predicts by tiles of their size.
func (m *Model) predictSection(s *result.Signature, intake *stages.Intake) (section predict.Spec) {
	if m.Spec.Predict != nil {
		section = *m.Spec.Predict
	}
	output := m.Network.OutputShape()
	if c := m.Plan.Comparison(len(m.Network.Layers)-1, output.Last()); c.Link == objective.Identity && !m.Spec.Data.Has(step.Predict) && section.Unscale == "" {
		for _, field := range s.Trained() {
			if slices.Contains(c.Targets, field.Name) && field.Type().Shape.Size() == output.Size() && m.Plan.Unscaler(field.Name, output) != nil {
				section.Unscale = field.Name
			}
		}
	}
	if intake != nil && intake.Patch() != nil && section.Tile == nil && len(intake.Fields()) == 1 {
		if at := slices.IndexFunc(s.Fields, func(f result.FieldType) bool { return f.Name == intake.Fields()[0] }); at >= 0 {
			section.Tile = m.tileOfPatches(stages.Field{Name: s.Fields[at].Name, Type: s.Fields[at].Type()}, output)
		}
	}
	return section
}

// tileOfPatches gives nil unless the model gives a pixel for each pixel.
func (m *Model) tileOfPatches(patch stages.Field, output tensor.Shape) *predict.Tile {
	axes := len(patch.Type.Shape) - 1
	if axes < 2 || axes > 3 || !m.Plan.KeepsScale(patch) {
		return nil
	}
	tile := &predict.Tile{Size: schema.Size(patch.Type.Shape[:axes]), Blend: "gaussian"}
	for _, length := range output[:axes] {
		tile.Overlap = append(tile.Overlap, length/2)
	}
	return tile
}

// maskOps gives the ops that turn a segmentation's logits into its mask, if that is what a file of some name can hold.
func (m *Model) maskOps(save string) stages.Ops {
	output := m.Network.OutputShape()
	name := strings.ToLower(save)
	if len(output) < 3 || name == "" || filepath.Ext(name) != "" && !strings.HasSuffix(strings.TrimSuffix(name, ".gz"), ".nii") {
		return nil
	}
	var ops string
	switch link := m.Plan.Comparison(len(m.Network.Layers)-1, output.Last()).Link; {
	case link == objective.Softmax && output.Last() > 1<<8:
		ops = "argmax, cast: uint16"
	case link == objective.Softmax:
		ops = "argmax, cast: uint8"
	case link == objective.Sigmoid && output.Last() == 1:
		ops = "threshold: 0, cast: uint8"
	}
	var section predict.Spec
	schema.LoadText("", []byte("ops: ["+ops+"]"), &section, stages.Catalog(), nil, new(schema.Faults))
	return section.Ops
}
