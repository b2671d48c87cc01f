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
	Path   source.Paths       `spec:"path,required" doc:"A tar, gzipped or not; or a glob or a folder of them. It may also be a list of such paths."`
	Fields schema.Map[string] `spec:"fields,required" doc:"Each field's extension, from the first dot of a file's name: cls for a class number, that of an image or a .npy file, or json#KEY for the numbers under a key of a JSON file."`
	source.FileOptions
	source.ImageOptions
}

func (o *webdatasetOptions) Open(env source.Env) source.Source {
	var fields []*tableField
	for _, spec := range o.Fields {
		extension := strings.TrimPrefix(spec.Value, ".")
		f := &tableField{place: env.Place.At("fields").At(spec.Name), columns: []string{extension}, decode: byContent}
		f.output.Name = spec.Name
		switch kind := strings.ToLower(path.Ext("." + extension)); {
		case strings.Contains(extension, "#"):
			f.decode = asNumbers
		case kind == ".cls":
			f.decode, f.output.Type = asNumbers, source.LabelType
		case kind == ".json":
			env.Faults.Errorf(f.place, "field %q: name one key of the JSON file, as in %s#label", spec.Name, extension)
			return nil
		}
		fields = append(fields, f)
	}
	describe := func(f *tableFile, data *io.SectionReader, wanted []wantedColumn) error {
		if source.IsGzip(firstBytes(data)) {
			f.unpack = gunzipFile
		}
		var extensions webdataset.Format
		for _, c := range wanted {
			extensions = append(extensions, c.name)
		}
		f.format = extensions
		return nil
	}
	return tableSetup{
		unit: "sample", path: o.Path, fields: fields, describe: describe, shards: true,
		files: o.FileOptions, images: o.ImageOptions,
	}.open(env)
}
