package infer

import (
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// SignatureOf gives what a run must store of its data, so that its model can be used without them. It describes the last
// of the datasets, which is the most like what the model will meet in use. It gives nil if there is no model.
func SignatureOf(p *spec.Plan) *result.Signature {
	if p.Model == nil {
		return nil
	}
	inputs := p.Inputs(p.Data, spec.Datasets, new(schema.Faults))
	last := inputs[len(inputs)-1]
	s := &result.Signature{Dataset: last.Name, Fields: describe(last.Fields), Findings: p.Findings()}
	trained, types := p.TrainedFields(), result.TypesOf(s.Fields)
	if trained == nil {
		trained = describe(inputs[0].Fields)
	}
	for _, field := range trained {
		if t, ok := types[field.Name]; ok && !t.Shape.Equal(field.Shape) {
			s.TrainedFields = trained
		}
	}
	return s
}

func describe(fields []stages.Field) (types []result.FieldType) {
	for _, field := range fields {
		types = append(types, result.FieldType{Name: field.Name, DType: field.Type.DType, Shape: append([]int{}, field.Type.Shape...)})
	}
	return types
}

// Compile compiles a spec for one dataset, which it preprocesses with the values that the run in dir measured. The
// other datasets then need not exist. If dir holds no run, it compiles the whole spec.
func Compile(r spec.Request, dir folder.Folder, dataset string) (*spec.Plan, error) {
	r.Only, r.RunFolder = dataset, string(dir)
	r.Recall = func(fold int, crossValidated bool) (*result.Signature, error) {
		from := dir
		if crossValidated {
			from = dir.Fold(fold)
		}
		summary, err := result.ReadSummary(from)
		if summary == nil {
			return nil, err
		}
		return summary.Model, nil
	}
	return r.Compile()
}
