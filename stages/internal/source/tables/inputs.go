package tables

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/format/jsonrows"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// columnOptions gives those of a csv or a parquet source.
func columnOptions(o source.Options) (fields schema.Map[columnField], id *string) {
	switch o := o.(type) {
	case *csvOptions:
		return o.Fields, o.ID
	case *parquetOptions:
		return o.Fields, o.ID
	}
	return nil, nil
}

// TextColumn names the column that a source tokenizes to make a field, or gives "".
func TextColumn(o source.Options, field string) string {
	fields, _ := columnOptions(o)
	if f, ok := fields.Get(field); ok && f.Tokenizer != nil {
		return append(slices.Clip(f.Columns.Many), f.Columns.One)[0]
	}
	return ""
}

// only keeps the wanted fields of a source's options.
func only[T any](fields schema.Map[T], wanted []sample.Field) schema.Map[T] {
	return slices.DeleteFunc(slices.Clone(fields), func(f schema.Entry[T]) bool { return sample.Index(wanted, f.Name) < 0 })
}

// ForInputs reads new rows, from JSON or from files that start with the given bytes. A glob stands for the columns that
// it matched in training. It gives nil if the source that the inputs are like is no table, and they are not JSON.
func ForInputs(in source.Inputs, start []byte, trained []Numbered) source.Options {
	columns, id := columnOptions(in.Like)
	columns = only(columns, in.Fields)
	for i := range columns {
		f := &columns[i].Value
		at := slices.IndexFunc(trained, func(n Numbered) bool { return n.Field == columns[i].Name })
		if at >= 0 && f.chooses() {
			f.Columns, f.Except = &columnList{Many: trained[at].Columns}, nil
		}
	}
	switch like := in.Like.(type) {
	case *tfrecordOptions:
		if !jsonrows.Sniff(start) {
			return &tfrecordOptions{Path: in.Paths[0], Fields: only(like.Fields, in.Fields), ImageOptions: like.ImageOptions}
		}
	case *webdatasetOptions:
		if !jsonrows.Sniff(start) {
			return &webdatasetOptions{Path: in.Paths[0], Fields: only(like.Fields, in.Fields), ImageOptions: like.ImageOptions}
		}
	}
	switch {
	case jsonrows.Sniff(start):
		return &jsonOptions{in, columns, id}
	case len(columns) == 0:
		return nil
	case bytes.HasPrefix(start, []byte("PAR1")):
		o := &parquetOptions{Path: in.Paths[0], Fields: columns, ImageOptions: in.ImageOptions()}
		return optionalID{o, &o.ID, id}
	}
	o := csvOptions{Decimal: "auto", Header: true, ImageOptions: in.ImageOptions()}
	if like, ok := in.Like.(*csvOptions); ok {
		o = *like
	}
	o.Path, o.Fields, o.ID, o.OnError = in.Paths[0], columns, nil, ""
	return optionalID{&o, &o.ID, id}
}

// optionalID is a table whose rows go by their numbers if it lacks the column that names them.
type optionalID struct {
	source.Options
	option **string
	column *string
}

func (o optionalID) Open(env source.Env) source.Source {
	if *o.option = o.column; o.column != nil {
		trial := env
		trial.Faults = new(schema.Faults)
		if o.Options.Open(trial) == nil {
			*o.option = nil
		}
	}
	return o.Options.Open(env)
}

// jsonOptions reads rows of JSON. Their keys are the columns of a table or the features of a record. For any other kind
// of source they are the fields.
type jsonOptions struct {
	inputs  source.Inputs
	columns schema.Map[columnField]
	id      *string
}

func (o *jsonOptions) fields(env source.Env) ([]*tableField, bool) {
	if records, ok := o.inputs.Like.(*tfrecordOptions); ok {
		return newFields(env, only(records.Fields, o.inputs.Fields))
	}
	if len(o.columns) > 0 {
		return newFields(env, o.columns)
	}
	var fields []*tableField
	for _, f := range o.inputs.Fields {
		if shape := f.Type.Shape; slices.Contains(shape[slices.Index(shape, tensor.Unknown)+1:], tensor.Unknown) {
			env.Faults.Errorf(env.Place, "field %q varies along several axes, so it cannot come as JSON; send a file", f.Name)
			return nil, false
		}
		f.Type.DType = cmp.Or(f.Type.DType, tensor.Float32)
		fields = append(fields, &tableField{output: f, place: env.Place, columns: []string{f.Name}, vector: true})
	}
	return fields, true
}

func (o *jsonOptions) Open(env source.Env) source.Source {
	fields, ok := o.fields(env)
	if !ok {
		return nil
	}
	describe := func(f *tableFile, _ *io.SectionReader, wanted []wantedColumn) error {
		var format jsonrows.Format
		for _, c := range wanted {
			column := jsonrows.Column{Name: c.name, Optional: c.field.decode == asName, Words: c.field.classes != nil}
			if !c.field.hasGapOptions {
				column.Shape = c.field.output.Type.Shape
			}
			format = append(format, column)
		}
		f.format = format
		return nil
	}
	names := func(*tableFile, *io.SectionReader) ([]string, error) {
		var listed []string
		for _, f := range fields {
			listed = append(listed, f.columns...)
		}
		return listed, nil
	}
	return tableSetup{
		unit: "row", path: o.inputs.Paths[0], fields: fields, id: o.id, names: names, describe: describe, maxUnpacked: math.MaxInt64,
		images: o.inputs.ImageOptions(),
	}.open(env)
}
