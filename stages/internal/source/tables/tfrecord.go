package tables

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/pipe/pipe/internal/format/tfrecord"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

type tfrecordOptions struct {
	Path   source.Paths        `spec:"path,required" doc:"A file of tf.train.Example records, gzipped or not; or a glob or a folder of them. It may also be a list of such paths."`
	Fields schema.Map[feature] `spec:"fields,required" doc:"Each field's feature."`
	source.FileOptions
	source.ImageOptions
}

type feature struct {
	Key     string           `spec:"key" doc:"The feature's key. The default is the field's name."`
	DType   *tensor.DType    `spec:"dtype" doc:"Type of its elements. The default is the feature's or the image's own, or uint8 for raw bytes."`
	Shape   schema.List[int] `spec:"shape" default:"[]" min:"-1" doc:"Shape of one sample's tensor, with -1 for an axis whose length varies. An image or a serialized tensor has its own unless this is given."`
	Decode  string           `spec:"decode" enum:"image,raw,tensor" doc:"Whether a feature's bytes are an image, the values themselves (little-endian), or what tf.io.serialize_tensor wrote."`
	Classes *classList       `spec:"classes" resume:"measured" doc:"The values that stand for 0, 1 and so on; or auto for those of the training samples, sorted. Any other counts as missing."`
	Missing *missingRule     `spec:"missing" resume:"measured" doc:"What stands in for a feature that is absent, empty or NaN: a number, or its mean or median in the training samples. skip leaves out the record."`
}

func (o *tfrecordOptions) Open(env source.Env) source.Source {
	fields, ok := newFields(env, o.Fields)
	if !ok {
		return nil
	}
	return tableSetup{
		unit: "record", path: o.Path, fields: fields, describe: describeTFRecord, shards: true,
		files: o.FileOptions, images: o.ImageOptions,
	}.open(env)
}

func describeTFRecord(f *tableFile, data *io.SectionReader, wanted []wantedColumn) error {
	if start := firstBytes(data); source.IsGzip(start) && !tfrecord.Sniff(start) {
		f.unpack = gunzipFile
	}
	var features tfrecord.Format
	for _, c := range wanted {
		features = append(features, tfrecord.Feature{Key: c.name, Optional: c.field.fills != nil || c.field.skipsMissing})
	}
	f.format = features
	return nil
}

func (o feature) configure(f *tableField) error {
	f.columns, f.decode = []string{cmp.Or(o.Key, f.output.Name)}, decoding(o.Decode)
	f.keepsNaN = o.Missing == nil && o.Classes == nil
	if o.DType != nil {
		f.output.Type.DType = *o.DType
	} else if o.Classes != nil {
		f.output.Type.DType = tensor.Int64
	}
	shape := append(tensor.Shape{}, o.Shape...)
	varying := slices.Index(shape, tensor.Unknown)
	switch {
	case len(shape) == 0 && (f.decode == asImage || f.decode == asTensor):
		shape = nil
	case f.decode == asImage && (len(shape) != 3 || shape[2] < 1):
		return errors.New("an image's shape is [height, width, channels], such as [-1, -1, 3]")
	case slices.Contains(shape, 0):
		return errors.New("each axis needs a length of 1 or more, or -1 if it varies")
	case (f.decode == asNumbers || f.decode == asRaw) && slices.Contains(shape[varying+1:], tensor.Unknown):
		return errors.New("only one axis may be -1, because the number of values has to tell its length")
	}
	f.output.Type.Shape = shape
	return f.configureValues(o.Classes, o.Missing)
}
