package tables

import (
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/gzip"

	"github.com/pipe/pipe/internal/format/csv"
	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

type csvOptions struct {
	Path    source.Paths            `spec:"path,required" doc:"A table, gzipped or not; or a glob or a folder of them. It may also be a list of such paths."`
	Fields  schema.Map[columnField] `spec:"fields,required" doc:"Each field's columns."`
	Decimal string                  `spec:"decimal" default:"auto" enum:"auto,point,comma" doc:"The decimal mark, for a file whose numbers all read either way, as 1.234 does."`
	Header  bool                    `spec:"header" default:"true" doc:"Whether a row names the columns. Without one, they are named 0, 1 and so on."`
	Names   []string                `spec:"names" doc:"A name for every column, in place of the header's or of the numbers. Any header must then be the first row."`
	ID      *string                 `spec:"id" doc:"The column that names each sample in predictions. The default is the sample's number."`
	source.FileOptions
	source.ImageOptions
}

func (o *csvOptions) Open(env source.Env) source.Source {
	fields, ok := newFields(env, o.Fields)
	if !ok {
		return nil
	}
	names := func(f *tableFile, data *io.SectionReader) ([]string, error) {
		var clues []wantedColumn
		for _, field := range fields {
			for _, name := range slices.Concat(field.columns, field.except) {
				clues = append(clues, wantedColumn{name, field})
			}
		}
		text, err := openText(f, data)
		if err != nil {
			return nil, err
		}
		return csv.Names(text, o.readerOptions(clues))
	}
	warned := false
	describe := func(f *tableFile, data *io.SectionReader, wanted []wantedColumn) error {
		text, err := openText(f, data)
		if err != nil {
			return err
		}
		format, err := csv.Sniff(text, o.readerOptions(wanted))
		if err != nil {
			return err
		}
		if line, doubtful := format.DoubtfulHeader(); doubtful && !warned {
			env.Faults.NamedWarnf(warning.NumericHeader, env.Place.At("path"),
				"line %d of %s is taken for the header, but looks like a row of data; if the file has no header, set header: false", line, f.path)
			warned = true
		}
		f.format = format
		return nil
	}
	return tableSetup{
		unit: "line", path: o.Path, fields: fields, id: o.ID, names: names, describe: describe, maxUnpacked: math.MaxInt64,
		files: o.FileOptions, images: o.ImageOptions,
	}.open(env)
}

func (o *csvOptions) readerOptions(wanted []wantedColumn) csv.Options {
	options := csv.Options{NoHeader: !o.Header, Names: o.Names, Decimal: map[string]table.Mark{"point": table.Point, "comma": table.Comma}[o.Decimal]}
	for _, c := range wanted {
		options.Columns = append(options.Columns, csv.Column{
			Name: c.name, Numeric: c.field.decode == asNumbers && c.field.classes == nil, Split: c.field.split,
			Globbed: c.field.globbed || table.IsGlob(c.name), Verbatim: c.field.decode == asTokens,
		})
	}
	return options
}

// openText gives a file's text in UTF-8, and notes whether it has to be unpacked for that.
func openText(f *tableFile, data *io.SectionReader) (io.Reader, error) {
	if start := firstBytes(data); source.IsGzip(start) || csv.IsUTF16(start) {
		f.unpack = unpackText
	}
	return f.content(data)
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
