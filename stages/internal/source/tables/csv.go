package tables

import (
	"io"
	"math"

	"github.com/klauspost/compress/gzip"

	"github.com/pipe/pipe/internal/format/csv"
	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

type csvOptions struct {
	Path    schema.Path             `spec:"path,required" doc:"A table with a header, gzipped or not; or a glob or a folder of them."`
	Fields  schema.Map[columnField] `spec:"fields,required" doc:"Each field's columns."`
	Decimal string                  `spec:"decimal" default:"auto" enum:"auto,point,comma" doc:"The decimal mark, for a file whose numbers all read either way, as 1.234 does."`
	source.FileOptions
	source.ImageOptions
}

func (o *csvOptions) Open(env source.Env) source.Source {
	fields, ok := columnFields(env, o.Fields)
	if !ok {
		return nil
	}
	var columns []csv.Column
	for _, f := range fields {
		for _, name := range f.columns {
			columns = append(columns, csv.Column{Name: name, Numeric: f.decode == asNumbers && f.classes == nil})
		}
	}
	decimal := map[string]table.Mark{"point": table.Point, "comma": table.Comma}[o.Decimal]
	describe := func(f *tableFile, data *io.SectionReader) error {
		if start := firstBytes(data); source.IsGzip(start) || csv.IsUTF16(start) {
			f.unpack = unpackText
		}
		text, err := f.content(data)
		if err != nil {
			return err
		}
		f.format, err = csv.Sniff(text, columns, decimal)
		return err
	}
	return tableSetup{
		unit: "line", path: o.Path, fields: fields, describe: describe, maxUnpacked: math.MaxInt64,
		files: o.FileOptions, images: o.ImageOptions,
	}.open(env)
}

func unpackText(data *io.SectionReader) (text io.Reader, err error) {
	text = io.NewSectionReader(data, 0, data.Size())
	if source.IsGzip(firstBytes(data)) {
		if text, err = gzip.NewReader(text); err != nil {
			return nil, err
		}
	}
	return csv.FromUTF16(text), nil
}
