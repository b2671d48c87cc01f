// Package tables reads a dataset whose samples are records: the rows of CSV and Parquet files, the examples of TFRecord
// files, or the samples of WebDataset tars. A format splits a file into records and a record into cells, and this package
// turns the cells into tensors. It indexes the files once for random access, and streams those that are too large to unpack.
package tables

import (
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// Kinds lists the sources that this package provides.
func Kinds() []schema.Kind[source.Options] {
	return []schema.Kind[source.Options]{
		{Name: "csv", Doc: "Reads columns of a table of text, as spreadsheets save it.", New: func() source.Options { return new(csvOptions) }},
		{Name: "parquet", Doc: "Reads columns of Parquet files.", New: func() source.Options { return new(parquetOptions) }},
		{Name: "tfrecord", Doc: "Reads features of tf.train.Example records.", New: func() source.Options { return new(tfrecordOptions) }},
		{Name: "webdataset", Doc: "Reads tars in which the files of one name make a sample.", New: func() source.Options { return new(webdatasetOptions) }},
	}
}
