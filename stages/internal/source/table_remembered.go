package source

import "github.com/pipe/pipe/stages/internal/sample"

// Numbered is a field of a table whose values are numbered by a list of classes.
type Numbered struct {
	Field   string   `json:"field"`
	Columns []string `json:"columns"`
	Classes []string `json:"classes"`
}

// tabular is a Source that other tables can take classes from.
type tabular interface{ tableFields() []*tableField }

// NumberedFields lists those of a source, once it is prepared.
func NumberedFields(s Source) (fields []Numbered) {
	if table, ok := s.(tabular); ok {
		for _, f := range table.tableFields() {
			if f.classes != nil {
				fields = append(fields, Numbered{f.Name, f.columns, f.classes.names})
			}
		}
	}
	return fields
}

// Remember gives a source that can only be an Env.Train.
func Remember(fields []Numbered) Source {
	var r remembered
	for _, f := range fields {
		r.fields = append(r.fields, &tableField{Field: sample.Field{Name: f.Field}, columns: f.Columns, classes: &vocabulary{names: f.Classes}})
	}
	return r
}

type remembered struct {
	Source
	fields []*tableField
}

func (r remembered) tableFields() []*tableField { return r.fields }
