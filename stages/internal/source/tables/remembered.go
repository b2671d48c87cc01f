package tables

import (
	"github.com/pipe/pipe/stages/internal/sample"

	"github.com/pipe/pipe/stages/internal/source"
)

// Numbered is a field of a table whose values are numbered by a list of classes.
type Numbered struct {
	Field   string   `json:"field"`
	Columns []string `json:"columns"`
	Classes []string `json:"classes"`
}

// tabular is a Source that other tables can take classes from.
type tabular interface{ tableFields() []*tableField }

// NumberedFields lists the fields of a prepared source that have classes.
func NumberedFields(s source.Source) (fields []Numbered) {
	if table, ok := s.(tabular); ok {
		for _, f := range table.tableFields() {
			if f.classes != nil {
				fields = append(fields, Numbered{f.output.Name, f.columns, f.classes.names})
			}
		}
	}
	return fields
}

// Remember returns a stand-in for a training source that had these fields. It has no samples, and serves only as
// source.Env.Train.
func Remember(fields []Numbered) source.Source {
	var r remembered
	for _, f := range fields {
		r.fields = append(r.fields, &tableField{output: sample.Field{Name: f.Field}, columns: f.Columns, classes: &vocabulary{names: f.Classes}})
	}
	return r
}

type remembered struct {
	source.Source
	fields []*tableField
}

func (r remembered) tableFields() []*tableField { return r.fields }
