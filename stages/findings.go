package stages

import (
	"maps"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/recipe"
	"github.com/pipe/pipe/stages/internal/source"
	"github.com/pipe/pipe/stages/internal/source/tables"
)

// Findings is all that other datasets take from the training set. It can be stored as JSON, so that a model can be used
// where its training data are not.
type Findings struct {
	Classes []string          `json:"classes,omitempty"`
	Moments []FieldMoments    `json:"moments,omitempty"`
	Columns []tables.Numbered `json:"columns,omitempty"`
	// Sources has the types of the fields before any op.
	Sources map[string]SourceType `json:"sources,omitempty"`
	// Recipes has the steps of each preprocess op, by the model's place.
	Recipes map[string]recipe.Recipe `json:"recipes,omitempty"`
}

// SourceType is that of a field as its source gives it. An axis is -1 if its length varies.
type SourceType struct {
	DType tensor.DType `json:"dtype"`
	Shape []int        `json:"shape"`
}

// sourceTypes takes each field's from the first source that has it.
func (d *Dataset) sourceTypes() map[string]SourceType {
	types := map[string]SourceType{}
	maps.Copy(types, d.recalledTypes)
	for _, part := range slices.Backward(d.parts()) {
		maps.Copy(types, part.sourceTypes())
	}
	for i := 0; d.combination == nil && i < len(d.info.Fields); i++ {
		f := d.info.Fields[i]
		types[f.Name] = SourceType{f.Type.DType, append([]int{}, f.Type.Shape...)}
	}
	return types
}

// FieldMoments is what one normalize measured.
type FieldMoments struct {
	Field    string    `json:"field"`
	Channels int       `json:"channels"`
	Mean     []float64 `json:"mean"`
	Std      []float64 `json:"std"`
}

// Findings gives what measuring has found.
func (d *Dataset) Findings() Findings {
	f := Findings{Classes: d.Classes(), Columns: tables.NumberedFields(d.measuredSource()), Recipes: d.recipes, Sources: d.sourceTypes()}
	for _, m := range d.measurements {
		f.Moments = append(f.Moments, FieldMoments{m.moments.Field, m.moments.Channels, m.moments.Values()[0], m.moments.Values()[1]})
	}
	return f
}

// Train returns a stand-in for the training set. It has no samples, and serves only as Env.Train.
func (f Findings) Train() *Dataset {
	d := &Dataset{info: source.Info{Classes: f.Classes}, recipes: f.Recipes, recalledTypes: f.Sources}
	d.plan.Source, d.prepared = tables.Remember(f.Columns), true
	for _, m := range f.Moments {
		d.measurements = append(d.measurements, measurement{moments: op.KnownMoments(m.Field, m.Channels, m.Mean, m.Std)})
	}
	return d
}

// ColumnNames names each of so many outputs that predict a field of a table: by its classes, by its columns, or by both.
// It gives nil if the table does not say what they stand for.
func (f Findings) ColumnNames(field string, outputs int) (names []string) {
	at := slices.IndexFunc(f.Columns, func(n tables.Numbered) bool { return n.Field == field })
	if at < 0 {
		return nil
	}
	switch n := f.Columns[at]; {
	case len(n.Columns) == 1:
		return n.Classes
	case len(n.Columns) == outputs:
		return n.Columns
	case len(n.Columns)*len(n.Classes) == outputs:
		for i := range outputs {
			names = append(names, n.Columns[i/len(n.Classes)]+"="+n.Classes[i%len(n.Classes)])
		}
	}
	return names
}
