package tables

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/format/tfrecord"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

type tfrecordOptions struct {
	Path   schema.Path         `spec:"path,required" doc:"A file of tf.train.Example records, gzipped or not; or a glob or a folder of them."`
	Fields schema.Map[feature] `spec:"fields,required" doc:"Each field's feature."`
	source.FileOptions
	source.ImageOptions
}

type feature struct {
	Key    string           `spec:"key" doc:"The feature's key. The default is the field's name."`
	DType  *tensor.DType    `spec:"dtype" doc:"Type of its elements. The default is the feature's or the image's own, or uint8 for raw bytes."`
	Shape  schema.List[int] `spec:"shape" default:"[]" min:"-1" doc:"Shape of one sample's tensor. An image has its own unless this is given, with -1 for a height or width that varies."`
	Decode string           `spec:"decode" enum:"image,raw" doc:"Whether a feature's bytes are an image, or the values themselves, little-endian."`
}

func (o *tfrecordOptions) Open(env source.Env) source.Source {
	var fields []*tableField
	for _, spec := range o.Fields {
		f := &tableField{place: env.Place.At("fields").At(spec.Name)}
		f.output.Name = spec.Name
		if err := spec.Value.configure(f); err != nil {
			env.Faults.Errorf(f.place.At("shape"), "field %q: %v", f.output.Name, err)
			continue
		}
		fields = append(fields, f)
	}
	if len(fields) < len(o.Fields) {
		return nil
	}
	describe := func(f *tableFile, data *io.SectionReader) error {
		if start := firstBytes(data); source.IsGzip(start) && !tfrecord.Sniff(start) {
			f.unpack = gunzipFile
		}
		f.format = tfrecord.Format(columnNames(fields))
		return nil
	}
	return tableSetup{
		unit: "record", path: o.Path, fields: fields, describe: describe,
		files: o.FileOptions, images: o.ImageOptions,
	}.open(env)
}

func (o feature) configure(f *tableField) error {
	f.columns, f.decode = []string{cmp.Or(o.Key, f.output.Name)}, decoding(o.Decode)
	f.missingValue = &table.Cell{Kind: table.Float, Float: math.NaN()} // A NaN is a value like any other here.
	if o.DType != nil {
		f.output.Type.DType = *o.DType
	}
	shape := append(tensor.Shape{}, o.Shape...)
	switch {
	case f.decode == asImage && len(shape) == 0:
		return nil
	case f.decode == asImage && (len(shape) != 3 || shape[2] < 1):
		return errors.New("an image's shape is [height, width, channels], such as [-1, -1, 3]")
	case f.decode != asImage && !shape.Known(), slices.Contains(shape, 0):
		return errors.New("each axis needs a length of 1 or more; only an image's height and width may be -1")
	}
	f.output.Type.Shape = shape
	return nil
}
