// Package source holds the components that a dataset's samples come from.
package source

import (
	"context"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Registry lists the kinds of source.
func Registry() schema.Registry[Options] {
	return schema.Registry[Options]{Noun: "source", Kinds: []schema.Kind[Options]{
		{Name: "generate", Doc: "Makes up samples: constants or random numbers.", New: func() Options { return new(generate) }},
		{Name: "shapes", Doc: "Draws coloured shapes on noise, each with its mask and label.", New: func() Options { return new(shapes) }},
		{Name: "arrays", Doc: "Reads .npy, .npz, safetensors and IDX files; the first axis is the sample.", New: func() Options { return new(arrays) }},
		{Name: "images", Doc: "Reads TIFF, PNG and JPEG: a stack, a folder or a glob for each field.", New: func() Options { return new(images) }},
		{Name: "image_folder", Doc: "Reads a folder of images for each class, as the fields image and label.", New: func() Options { return new(imageFolder) }},
		{Name: "csv", Doc: "Reads columns of a table of text, as spreadsheets save it.", New: func() Options { return new(csvOptions) }},
		{Name: "parquet", Doc: "Reads columns of Parquet files.", New: func() Options { return new(parquetOptions) }},
		{Name: "tfrecord", Doc: "Reads features of tf.train.Example records.", New: func() Options { return new(tfrecordOptions) }},
		{Name: "webdataset", Doc: "Reads tars in which the files of one name make a sample.", New: func() Options { return new(webdatasetOptions) }},
		{Name: "command", Doc: "Runs a program that writes samples as .npy records, once for each pass.", New: func() Options { return new(command) }},
	}}
}

// Options is a source as a spec describes it.
type Options interface {
	// Open reads headers only, and keeps no file open. It reports every fault, and then returns nil.
	Open(env Env) Source
}

// Env is what opening a source needs beside its options.
type Env struct {
	Place    schema.Place // of the options
	Faults   *schema.Faults
	Key      random.Key // of the seed and the dataset
	Classes  []string   // the training set's, when another dataset is opened
	Train    Source     // likewise
	Training bool       // what the spec leaves open is measured on this source
	Seed     int64      // the spec's
}

// Unknown is the length of a Stream that cannot tell it without being read.
const Unknown = -1

// Info is what is known of a source before any sample is read.
type Info struct {
	Fields     []sample.Field
	Len        int
	Classes    []string // the names of the numbers in the field "label", if it has any
	Paths      []string // what the spec named; two sources of one kind with equal Paths hold the same samples
	Decoder    string   // of JPEG images, "go" or "turbo"; empty if the source decodes none
	SkipErrors bool     // a sample that cannot be read is left out
	// Kept, if set, marks the samples that the spec does not leave out. It is called after any Prepare.
	Kept func(context.Context) ([]bool, error)
	// Measured is what Prepare has found that the samples' values depend on.
	Measured [][]string
}

// Source gives samples by number, to any number of readers at once. It may also be a Namer or a Stream.
type Source interface {
	Info() Info
	// NewReader is called by each worker before its first sample. Its error ends the run.
	NewReader(ctx context.Context) (Reader, error)
}

// Reader belongs to one goroutine.
type Reader interface {
	// Read fills each wanted buffer, in the order of Info.Fields, with a value of that field's type.
	// Its error names the file, and is one that `on_error: skip` may pass over.
	Read(at Address, into *sample.Sample) error
	Close() error
}

// Address says which sample to read.
type Address struct {
	Index  int
	Record []byte // what a Stream's Scanner gave for it
}

// Namer is a Source whose samples have names, such as their files.
type Namer interface {
	Name(index int) string
}

// Preparer is a Source that reads its files through before the first sample. Its Info may then know its Len and Classes.
type Preparer interface {
	// Prepare does nothing more once it has succeeded. Training marks the samples to measure on, and may read
	// the source; it is nil for all of them.
	Prepare(ctx context.Context, training func(context.Context) ([]bool, error)) error
}

// Stream is a Source that can only be read from its start, in order.
// One Scanner cuts it into records, which the readers then decode in parallel.
type Stream interface {
	Scan(ctx context.Context, pass int) (Scanner, error)
}

// Scanner walks through one pass of a Stream.
type Scanner interface {
	// Next appends the next record to buffer. After the last it returns io.EOF.
	Next(buffer []byte) ([]byte, error)
	Close() error
}

// FileOptions are shared by the sources that read files. Embed them last.
type FileOptions struct {
	OnError string `spec:"on_error" default:"fail" enum:"fail,skip" doc:"Whether a sample that cannot be read ends the run, or is counted and left out."`
}

// skips gives Info.SkipErrors.
func (o FileOptions) skips() bool { return o.OnError == "skip" }
