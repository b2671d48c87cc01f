package pipeline

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/onnx"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/schema"
)

// Exported describes a file that [Export] wrote. Its shapes have no batch axis.
type Exported struct {
	File        string      `json:"file"`
	Weights     string      `json:"weights"` // the file that they came from
	Inputs      []FieldType `json:"inputs"`
	OutputShape []int       `json:"output_shape"`
}

// Export writes the model of the run in dir to an ONNX file, for inference in float32 on batches of any size. It takes
// the weights that the run would predict with, and reads none of its data.
func Export(dir, file string, o Options) (*Exported, error) {
	if !strings.EqualFold(filepath.Ext(file), ".onnx") {
		return nil, usagef("a model cannot be saved as %q; give a name that ends in .onnx", file)
	}
	run, err := loadRun(folder.Folder(dir), o)
	if err != nil {
		return nil, err
	}
	source, weights, err := run.weights()
	if err != nil {
		return nil, err
	}
	output := run.graph.Output()
	inputs := slices.DeleteFunc(run.Fields, func(field FieldType) bool { return !run.graph.Reads(field.Name) })
	metadata, err := run.metadata(inputs)
	if err != nil {
		return nil, err
	}
	data, err := run.graph.Encode(run.spec.Name, weights, metadata)
	if err != nil {
		return nil, usagef("the model cannot be exported: %w", err)
	}
	if err := folder.WriteBytes(file, data); err != nil {
		return nil, err
	}
	return &Exported{file, source, inputs, append([]int{}, output[min(1, len(output)):]...)}, nil
}

// storedRun is the model of a run's folder.
type storedRun struct {
	*Signature
	folder folder.Folder
	spec   spec
	model  *model.Model
	graph  *onnx.Model
}

func loadRun(dir folder.Folder, o Options) (*storedRun, error) {
	r, err := newRecipe(dir.Path(folder.Spec), o)
	if err != nil {
		return nil, err
	}
	summary, err := readSummary(dir)
	switch {
	case err != nil:
		return nil, err
	case summary == nil:
		return nil, usagef("%s holds no run; name a folder that pipe run wrote", dir)
	case dir.Has("fold-0"):
		return nil, usagef("each fold has a model of its own; name one, such as %s", dir.Path("fold-0"))
	}
	var faults schema.Faults
	run := &storedRun{Signature: summary.Model, folder: dir}
	schema.Load(r.path, &run.spec, catalog(), r.overrides, &faults)
	if err := specError(&faults); err != nil {
		return nil, err
	}
	if run.spec.Model == nil || run.Signature == nil {
		return nil, usagef("the run in %s has no model to export", dir)
	}
	fields := map[string]tensor.Type{}
	for _, field := range run.Fields {
		fields[field.Name] = tensor.Type{DType: field.DType, Shape: field.Shape}
	}
	run.model = model.New(run.spec.Model, run.spec.Seed, &faults)
	run.graph = onnx.Build(run.model, run.Dataset, fields, &faults)
	return run, specError(&faults)
}

// weightsFile follows predict.weights. It gives nil if the run has nothing but initial weights.
func (r *storedRun) weightsFile() *model.WeightsFile {
	var w predict.Weights
	if r.spec.Predict != nil {
		w = r.spec.Predict.Weights
	}
	switch {
	case w.Path != "":
	case w.Choice != predict.Last && r.folder.Has(folder.Best):
		w.Path = schema.Path(r.folder.Path(folder.Best))
	case r.folder.Has(folder.Weights):
		w.Path = schema.Path(r.folder.Path(folder.Weights))
	case r.spec.Data.Train == nil:
		return r.model.Start()
	default:
		return nil
	}
	return &model.WeightsFile{Path: w.Path}
}

// weights gives the model's tensors, and the path that they came from.
func (r *storedRun) weights() (string, map[string]tensor.Tensor, error) {
	file, weights := r.weightsFile(), map[string]tensor.Tensor{}
	if file == nil && len(r.model.Weights) > 0 {
		return "", nil, usagef("the run in %s has no trained weights; finish it with --resume, or name some with --set predict.weights=FILE", r.folder)
	} else if file == nil {
		return "", weights, nil
	}
	return string(file.Path), weights, r.model.Load(file, func(w *model.Weight, t tensor.Tensor) error {
		weights[w.Name] = t
		return nil
	})
}

// metadata tells the file's users, in JSON, what to feed the model and how to read its output.
func (r *storedRun) metadata(inputs []FieldType) (map[string]string, error) {
	ops, err := r.inputOps()
	if err != nil {
		return nil, err
	}
	metadata := map[string]string{}
	for key, value := range map[string]any{"inputs": inputs, "input_ops": ops, "classes": append([]string{}, r.Classes...)} {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		metadata[key] = string(text)
	}
	return metadata, nil
}

// inputOps lists the ops that made the model's inputs, as the stored spec has them: with all that the run measured.
func (r *storedRun) inputOps() ([]any, error) {
	text, err := os.ReadFile(r.folder.Path(folder.Spec))
	if err != nil {
		return nil, err
	}
	var stored struct {
		Data map[string]struct{ Stages []any }
	}
	if err := yaml.Unmarshal(text, &stored); err != nil {
		return nil, err
	}
	ops := []any{}
	for _, stage := range stored.Data[r.Dataset].Stages {
		kinds, _ := stage.(map[string]any)
		for _, options := range kinds {
			options, _ := options.(map[string]any)
			list, _ := options["ops"].([]any)
			ops = append(ops, list...)
		}
	}
	return ops, nil
}
