package pipeline

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Signature is what a run knew of its model from its data, so that the model can be built again without them.
type Signature struct {
	Dataset string      `json:"dataset"` // whose samples have these fields
	Fields  []FieldType `json:"fields"`
	stages.Findings
}

// FieldType describes a field of one sample.
type FieldType struct {
	Name  string       `json:"name"`
	DType tensor.DType `json:"dtype"`
	Shape []int        `json:"shape"`
}

// signature describes the last of the datasets, which is the most like what the model will meet in use. It gives nil if
// there is no model.
func (p *Plan) signature() *Signature {
	if p.model == nil {
		return nil
	}
	inputs := p.inputs(datasetNames, new(schema.Faults))
	last := inputs[len(inputs)-1]
	s := &Signature{Dataset: last.Name}
	if train := p.env(last.Name).Train; train != nil {
		s.Findings = train.Findings()
	}
	s.Classes = p.classes()
	for _, field := range last.Fields {
		s.Fields = append(s.Fields, FieldType{field.Name, field.Type.DType, append([]int{}, field.Type.Shape...)})
	}
	return s
}

// classes gives the names of the classes, from the first dataset that has any.
func (p *Plan) classes() []string {
	if p.trained != nil && p.trained.Classes() != nil {
		return p.trained.Classes()
	}
	named := slices.IndexFunc(datasetNames, func(name string) bool { return p.data[name] != nil && p.data[name].Classes() != nil })
	if named < 0 {
		return nil
	}
	return p.data[datasetNames[named]].Classes()
}
