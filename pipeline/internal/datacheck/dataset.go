// Package datacheck compares a spec's datasets with its training set, and looks for samples that would spoil a result,
// much as TensorFlow Data Validation does. It works at three depths:
//
//   - CompareSpecs needs only the spec and the headers of the data, and is part of every check of a spec.
//   - A Monitor watches the batches that a run reads anyway.
//   - Inspect reads the samples themselves, for pipe validate --data.
package datacheck

import (
	"slices"

	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Dataset is one of a spec's datasets, with what the model makes of it.
type Dataset struct {
	Name  string
	Place schema.Place
	Data  *stages.Dataset
	Phase *step.Phase // nil if there is no model
	// InFolds marks the validation set of a cross-validation, whose duplicates InspectFolds warns of.
	InFolds bool
}

// use says what the model and the losses do with a field.
type use struct {
	input, target bool
	limit         *model.Range // nil if any numbers will do
}

func (d Dataset) use(field string) (u use) {
	if d.Phase == nil {
		return use{input: true}
	}
	u.input, u.target = slices.Contains(d.Phase.Inputs, field), slices.Contains(d.Phase.Targets, field)
	if i := slices.IndexFunc(d.Phase.Ranges, func(r model.Range) bool { return r.Field == field }); i >= 0 {
		u.limit = &d.Phase.Ranges[i]
	}
	return u
}

// inputs gives the positions of the fields that the model reads.
func (d Dataset) inputs() (fields []int) {
	for i, f := range d.Data.Fields() {
		if d.use(f.Name).input {
			fields = append(fields, i)
		}
	}
	return fields
}

func (u use) read() bool { return u.input || u.target }

// hasScale reports whether the field is read as quantities, and not as class numbers or indices.
func (u use) hasScale() bool { return u.read() && (u.limit == nil || u.limit.Probabilities != nil) }

// holdsClasses reports whether a loss or a metric takes the field for classes.
func (u use) holdsClasses() bool { return u.target && u.limit != nil }
