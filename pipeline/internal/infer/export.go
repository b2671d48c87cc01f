package infer

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/onnx"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Export writes the model of the run in dir to an ONNX file, with the weights that the run would predict with. With
// preprocess, the file also does what pipe predict does around the model.
func Export(dir folder.Folder, path string, o spec.Options, preprocess bool) (*result.Exported, error) {
	if !strings.EqualFold(filepath.Ext(path), ".onnx") {
		return nil, usage.Errorf("a model cannot be saved as %q; give a name that ends in .onnx", path)
	}
	if err := usage.CheckLocal(path); err != nil {
		return nil, err
	}
	var faults schema.Faults
	m, signature, err := open(dir, o, &faults)
	if err != nil {
		return nil, err
	}
	graph := onnx.Build(m.Network, signature.Dataset, result.TypesOf(signature.Fields), &faults)
	if err := result.ErrorOf(&faults); err != nil {
		return nil, err
	}
	weights := map[string]tensor.Tensor{}
	source, err := m.loadWeights(context.Background(), func(w *model.Weight, t tensor.Tensor) error {
		weights[w.Name] = t
		return nil
	})
	if err != nil {
		return nil, err
	}
	inputs := slices.DeleteFunc(slices.Clone(signature.Fields), func(field result.FieldType) bool { return !graph.Reads(field.Name) })
	sections := inputSections(m.Spec, signature.Dataset)
	described := map[string]any{
		"inputs": inputs, "input_ops": inputOps(sections), "classes": append([]string{}, signature.Classes...),
	}
	columns := map[string]any{}
	for _, section := range sections {
		maps.Copy(columns, inputColumns(section, signature, inputs))
	}
	if len(columns) > 0 {
		described["input_columns"] = columns
	}
	exported := &result.Exported{File: path, Weights: source}
	if preprocess {
		if exported.LeftOut, err = m.surround(graph, signature, inputs); err != nil {
			return nil, err
		}
		described["preprocessed"], described["left_out"] = true, append([]string{}, exported.LeftOut...)
	}
	file, err := graph.Encode(m.Spec.Name, weights, func(declared []onnx.Input) (map[string]string, error) {
		for _, input := range declared {
			exported.Inputs = append(exported.Inputs, result.FieldType{Name: input.Name, DType: input.Type.DType, Shape: input.Type.Shape})
		}
		if described["inputs"] = exported.Inputs; !preprocess {
			exported.Inputs, described["inputs"] = inputs, inputs
		}
		return jsonValues(described)
	})
	if err != nil {
		return nil, usage.Errorf("the model cannot be exported: %w", err)
	}
	exported.OutputShape, exported.OutputDType = file.Output.Shape, file.Output.DType
	return exported, folder.WriteBytes(path, file.Data)
}

// inputSections lists what a dataset's samples pass through, from the source on: any parts, and then the dataset itself.
func inputSections(s *spec.Spec, name string) []*stages.Spec {
	dataset := s.Data.Named(name)
	switch train := s.Data.Named(step.Train); {
	case dataset == nil:
		return nil
	case dataset.Source.Kind == "" && train != nil: // It is held out of the training source.
		return withParts(&stages.Spec{Source: train.Source, Stages: dataset.Stages})
	}
	return withParts(dataset)
}

// withParts takes all the parts of a zip. Those of a concat or a mix have the same fields, so the first stands for all.
func withParts(section *stages.Spec) (all []*stages.Spec) {
	for i, part := range section.Parts() {
		if i == 0 || section.Source.Kind == "zip" {
			all = append(all, withParts(part)...)
		}
	}
	return append(all, section)
}

// inputOps lists the ops that make a dataset's samples. In a stored spec they include all that the run measured.
func inputOps(sections []*stages.Spec) []any {
	ops := []any{}
	for _, section := range sections {
		for _, stage := range section.Stages {
			switch written := stage.At("ops").Value().(type) {
			case nil:
			case []any:
				ops = append(ops, written...)
			default: // One op needs no list.
				ops = append(ops, written)
			}
		}
	}
	return ops
}

// inputColumns gives the options of each input that comes from columns or features, with what the run measured.
func inputColumns(dataset *stages.Spec, signature *result.Signature, inputs []result.FieldType) map[string]any {
	fields := map[string]any{}
	if !slices.Contains([]string{"csv", "parquet", "tfrecord"}, dataset.Source.Kind) {
		return fields
	}
	for _, input := range inputs {
		options, ok := dataset.Source.At("fields").At(input.Name).Value().(map[string]any)
		if !ok {
			continue
		}
		for _, found := range signature.Columns {
			if found.Field == input.Name && strings.ContainsAny(fmt.Sprint(options["columns"]), "*?[") {
				options["columns"] = found.Columns
				delete(options, "except")
			}
		}
		fields[input.Name] = options
	}
	return fields
}

func jsonValues(values map[string]any) (map[string]string, error) {
	texts := map[string]string{}
	for key, value := range values {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		texts[key] = string(text)
	}
	return texts, nil
}
