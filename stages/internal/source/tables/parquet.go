package tables

import (
	"io"

	"github.com/pipe/pipe/internal/format/parquet"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// maxUnpackedParquet is the size of the largest Parquet files whose wanted columns are unpacked for random access.
const maxUnpackedParquet = 4 << 30

type parquetOptions struct {
	Path   schema.Path             `spec:"path,required" doc:"A Parquet file, or a glob or a folder of them."`
	Fields schema.Map[columnField] `spec:"fields,required" doc:"Each field's columns. A member of a structure is NAME.MEMBER."`
	source.FileOptions
	source.ImageOptions
}

func (o *parquetOptions) Open(env source.Env) source.Source {
	fields, ok := columnFields(env, o.Fields)
	if !ok {
		return nil
	}
	columns := columnNames(fields)
	describe := func(f *tableFile, data *io.SectionReader) error {
		r, err := parquet.Open(data, columns)
		if err != nil {
			return err
		}
		for _, field := range fields {
			field.vector = field.vector || r.IsList(field.firstColumn)
		}
		f.format, f.rows = parquet.Format{Columns: len(columns)}, r.Len()
		f.unpack = func(data *io.SectionReader) (io.Reader, error) { return parquet.Open(data, columns) }
		return nil
	}
	return tableSetup{
		unit: "row", path: o.Path, fields: fields, describe: describe, maxUnpacked: maxUnpackedParquet,
		files: o.FileOptions, images: o.ImageOptions,
	}.open(env)
}
