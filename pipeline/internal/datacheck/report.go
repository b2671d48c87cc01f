package datacheck

import (
	"github.com/pipe/pipe/internal/tensor"
)

// Report is what reading one dataset found.
type Report struct {
	Name    string `json:"name"`
	Samples int    `json:"samples"`  // that it has, whether they can be read or not
	Read    int    `json:"read"`     // the samples that were tried
	LeftOut int    `json:"left_out"` // rows that the source leaves out, which are not among the Samples
	// Unreadable counts the samples that could not be read, or that an op failed on. Failures lists the first of them.
	Unreadable int       `json:"unreadable"`
	Failures   []Failure `json:"failures"`
	// AlsoInTrain counts the samples of validation or test whose inputs have the same bytes as a training sample's.
	AlsoInTrain int           `json:"also_in_train"`
	Fields      []FieldReport `json:"fields"`
}

// Failure is a sample that could not be made.
type Failure struct {
	Sample string `json:"sample"` // its file, or else its index
	Error  string `json:"error"`

	index int
}

// FieldReport describes a field's values after the ops.
type FieldReport struct {
	Name  string       `json:"name"`
	DType tensor.DType `json:"dtype"`
	Shape []int        `json:"shape"` // of one sample; -1 for an axis whose length varies
	// Min and Max are those of the finite values, and nil if there are none.
	Min        *float64 `json:"min"`
	Max        *float64 `json:"max"`
	NaNs       int      `json:"nans"`
	Infinities int      `json:"infinities"`
	// Classes is set for a field that holds classes. A mask's counts are of pixels.
	Classes []ClassCount `json:"classes,omitempty"`
}

// ClassCount says how often a class occurs.
type ClassCount struct {
	Class int    `json:"class"`
	Name  string `json:"name,omitempty"`
	Count int    `json:"count"`
}
