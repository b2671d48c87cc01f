package tables

import (
	"io"
	"path"
	"strings"

	"github.com/pipe/pipe/internal/format/webdataset"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

type webdatasetOptions struct {
	Path   schema.Path        `spec:"path,required" doc:"A tar, gzipped or not; or a glob or a folder of them."`
	Fields schema.Map[string] `spec:"fields,required" doc:"Each field's extension, from the first dot of a file's name: cls for a class number, or that of an image or a .npy file."`
	source.FileOptions
	source.ImageOptions
}

func (o *webdatasetOptions) Open(env source.Env) source.Source {
	var fields []*tableField
	for _, spec := range o.Fields {
		extension := strings.TrimPrefix(spec.Value, ".")
		f := &tableField{place: env.Place.At("fields").At(spec.Name), columns: []string{extension}, decode: byContent}
		if f.output.Name = spec.Name; strings.EqualFold(path.Ext("."+extension), ".cls") {
			f.decode, f.output.Type = asNumbers, source.LabelType
		}
		fields = append(fields, f)
	}
	describe := func(f *tableFile, data *io.SectionReader) error {
		if source.IsGzip(firstBytes(data)) {
			f.unpack = gunzipFile
		}
		f.format = webdataset.Format(columnNames(fields))
		return nil
	}
	return tableSetup{
		unit: "sample", path: o.Path, fields: fields, describe: describe,
		files: o.FileOptions, images: o.ImageOptions,
	}.open(env)
}
