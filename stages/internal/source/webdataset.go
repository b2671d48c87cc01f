package source

import (
	"io"
	"path"
	"strings"

	"github.com/pipe/pipe/internal/format/webdataset"
	"github.com/pipe/pipe/schema"
)

type webdatasetOptions struct {
	Path   schema.Path        `spec:"path,required" doc:"A tar, gzipped or not; or a glob or a folder of them."`
	Fields schema.Map[string] `spec:"fields,required" doc:"Each field's extension, from the first dot of a file's name: cls for a class number, or that of an image or a .npy file."`
	FileOptions
	ImageOptions
}

func (o *webdatasetOptions) Open(env Env) Source {
	var fields []*tableField
	for _, spec := range o.Fields {
		extension := strings.TrimPrefix(spec.Value, ".")
		f := &tableField{place: env.Place.At("fields").At(spec.Name), columns: []string{extension}, decode: byContent}
		if f.Name = spec.Name; strings.EqualFold(path.Ext("."+extension), ".cls") {
			f.decode, f.Type = asNumbers, labelType
		}
		fields = append(fields, f)
	}
	describe := func(f *tableFile, data *io.SectionReader) error {
		if isGzip(firstBytes(data)) {
			f.unpack = gunzipFile
		}
		f.format = webdataset.Format(columnNames(fields))
		return nil
	}
	return tableSetup{
		unit: "sample", path: o.Path, fields: fields, describe: describe,
		FileOptions: o.FileOptions, ImageOptions: o.ImageOptions,
	}.open(env)
}
