package tables

import (
	"slices"

	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// Numbered is a field of a table whose values depend on more than its spec: on a list of classes, on a measured value
// for its gaps, or on the columns that a glob has matched.
type Numbered struct {
	Field   string   `json:"field"`
	Columns []string `json:"columns"`
	Classes []string `json:"classes"`
	// Mean and Median have a value for each column, if any dataset fills its gaps with them.
	Mean   []float64 `json:"mean,omitempty"`
	Median []float64 `json:"median,omitempty"`
}

// tabular is a Source that other tables can take measured values from.
type tabular interface{ tableFields() []*tableField }

func (s *tableSource) tableFields() []*tableField { return s.fields }

// NumberedFields lists the Numbered fields of a prepared source.
func NumberedFields(s source.Source) (fields []Numbered) {
	table, ok := s.(tabular)
	if !ok {
		return nil
	}
	for _, f := range table.tableFields() {
		n := Numbered{Field: f.output.Name, Columns: f.columns, Mean: f.statistics[mean], Median: f.statistics[median]}
		if f.classes != nil {
			n.Classes = f.classes.names
		}
		if f.classes != nil || f.statistics != nil || f.globbed || len(f.columns) > 1 {
			fields = append(fields, n)
		}
	}
	return fields
}

// Remember returns a stand-in for a training source that had these fields. It has no samples, and serves only as
// source.Env.Train.
func Remember(fields []Numbered) source.Source {
	var r remembered
	for _, n := range fields {
		f := &tableField{output: sample.Field{Name: n.Field}, columns: n.Columns, statistics: map[statistic][]float64{mean: n.Mean, median: n.Median}}
		if n.Classes != nil {
			f.classes = &vocabulary{names: n.Classes}
		}
		r.fields = append(r.fields, f)
	}
	return r
}

// Join returns a stand-in for a training source that is made of several, or nil if none of them is a table. Of the fields
// with one name, it has the first.
func Join(sources ...source.Source) source.Source {
	var r remembered
	for _, s := range sources {
		if table, ok := s.(tabular); ok {
			for _, f := range table.tableFields() {
				if !slices.ContainsFunc(r.fields, func(known *tableField) bool { return known.output.Name == f.output.Name }) {
					r.fields = append(r.fields, f)
				}
			}
		}
	}
	if r.fields == nil {
		return nil
	}
	return r
}

type remembered struct {
	source.Source
	fields []*tableField
}

func (r remembered) tableFields() []*tableField { return r.fields }
