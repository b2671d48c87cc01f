// Package result declares what the commands report: a run's summary, a plan, a comparison, and the faults of a spec.
// Package pipeline exports these types under the same names, so every exported field and method here is public API.
// Their JSON is what --json prints.
package result

import (
	"strings"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
)

// SpecError lists what is wrong with a spec.
type SpecError struct{ Errors, Warnings []schema.Fault }

func (e *SpecError) Error() string {
	lines := make([]string, len(e.Errors))
	for i, fault := range e.Errors {
		lines[i] = fault.Error()
	}
	return strings.Join(lines, "\n")
}

// ErrorOf gives a *SpecError, or nil if there are only warnings.
func ErrorOf(faults *schema.Faults) error {
	if len(faults.Errors()) == 0 {
		return nil
	}
	return &SpecError{faults.Errors(), faults.Warnings()}
}

// Exported describes a file that an export wrote. Its shapes have no batch axis.
type Exported struct {
	File        string       `json:"file"`
	Weights     string       `json:"weights"` // the file that they came from
	Inputs      []FieldType  `json:"inputs"`
	OutputShape []int        `json:"output_shape"`
	OutputDType tensor.DType `json:"output_dtype"`
	// LeftOut lists what pipe predict does, and a file with preprocessing does not.
	LeftOut []string `json:"left_out,omitempty"`
}

// Element is one batch of a dataset, or one sample if it has no batch stage.
type Element struct {
	Samples []string // their files, or else their indices in the source
	Batched bool
	Fields  []Field
}

// Field is a named tensor.
type Field = safetensors.Named
