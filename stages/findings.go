package stages

import (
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
	// Recipes has the steps of each preprocess op, by the model's place.
	Recipes map[string]recipe.Recipe `json:"recipes,omitempty"`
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
	f := Findings{Classes: d.Classes(), Columns: tables.NumberedFields(d.measuredSource()), Recipes: d.recipes}
	for _, m := range d.measurements {
		f.Moments = append(f.Moments, FieldMoments{m.moments.Field, m.moments.Channels, m.moments.Values()[0], m.moments.Values()[1]})
	}
	return f
}

// Train returns a stand-in for the training set. It has no samples, and serves only as Env.Train.
func (f Findings) Train() *Dataset {
	d := &Dataset{info: source.Info{Classes: f.Classes}, recipes: f.Recipes}
	d.plan.Source, d.prepared = tables.Remember(f.Columns), true
	for _, m := range f.Moments {
		d.measurements = append(d.measurements, measurement{moments: op.KnownMoments(m.Field, m.Channels, m.Mean, m.Std)})
	}
	return d
}
