// Package source defines what a dataset's source is: the counterpart of PyTorch's Dataset, or of its IterableDataset when
// it is a Stream. The packages below it implement the kinds of source, and it holds the little that they share.
//
// Sources reach files only through package storage.
package source

import (
	"context"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/regrid"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Options is a source as a spec describes it.
type Options interface {
	// Open checks the options against the files. It reads only headers, and keeps no file open.
	// If it finds faults, it reports all of them to env.Faults and returns nil.
	Open(env Env) Source
}

// Env is what opening a source needs beside its options.
type Env struct {
	Context  context.Context // for the call of Open only
	Place    schema.Place    // where the options stand in the spec
	Faults   *schema.Faults
	Key      random.Key // derived from the seed and the dataset's name
	Classes  []string   // the training set's classes, when another dataset is being opened
	Train    Source     // the training set's source, when another dataset is being opened
	Training bool       // whether this is the source on which values such as `classes: auto` are measured
	Seed     int64      // the spec's seed
	Group    string     // the field that train.group names, whose held-out values never occur in training
	Padded   []string   // the fields that a batch stage pads, whose lengths may therefore differ from the first samples'
	// NeedsNumbers says that samples are chosen or named by their positions in the source, and ShufflesAll that a stage
	// draws from all of them at once. Without either, a source loses nothing by being a Stream.
	NeedsNumbers, ShufflesAll bool
	// Tokenizers is shared by all the sources of a spec.
	Tokenizers *Tokenizers
}

// LabelType is the type of a class number.
var LabelType = tensor.Type{DType: tensor.Int64, Shape: tensor.Shape{}}

// Unknown is the length of a source that has to be read through to be counted.
const Unknown = -1

// Info is what is known of a source before any sample is read.
type Info struct {
	Fields []sample.Field
	// Ranges has the fields, by name, whose values the source knows more of than their types tell.
	Ranges map[string]sample.Range
	// Gaps has, by a field's name, a function that looks for values that stand for no data. It may read a few samples,
	// and is only called while the dataset is being compiled.
	Gaps       map[string]func() sample.Gaps
	Len        int
	Classes    []string // the names of the numbers in the field "label", if it has any
	Paths      []string // what the spec named; two sources of one kind with equal Paths hold the same samples
	Decoder    string   // the JPEG decoder, "go" or "turbo"; empty if the source decodes no images
	Remote     bool     // whether it is a Fetcher whose reads wait for a server
	SkipErrors bool     // whether a sample that cannot be read is left out
	// Kept, if set, marks the samples that the spec does not leave out. It is called after any Prepare.
	Kept func(context.Context) ([]bool, error)
	// Measured is the lists of classes that Prepare found. The samples' values depend on them, so a cache file does too.
	Measured [][]string
	// Measurements is the same lists, each with the option in the spec that it stands for.
	Measurements []schema.Measured
	// Tokens has the fields, by name, that hold a tokenizer's ids.
	Tokens map[string]Tokens
}

// Source provides samples by index, to any number of readers at once. It may also be a Namer, a Filer, a Preparer or a Stream.
type Source interface {
	Info() Info
	// NewReader is called by each worker before its first sample. The context lasts as long as the reader does.
	// An error ends the run.
	NewReader(ctx context.Context) (Reader, error)
}

// Reader reads samples for one goroutine.
type Reader interface {
	// Read fills each wanted buffer, in the order of Info.Fields, with a value of that field's type.
	// Its error names the file, and is one that `on_error: skip` may pass over.
	Read(at Address, into *sample.Sample) error
	Close() error
}

// Address says which sample to read.
type Address struct {
	Index  int
	Record []byte // the sample's undecoded bytes, if the source is a Stream
}

// Fetcher is a Source that can start to download a sample before it is read.
type Fetcher interface {
	// Fetch does not block. It passes over the fields that wanted does not mark, unless that is nil.
	Fetch(ctx context.Context, p *storage.Prefetcher, index int, wanted []bool)
}

// Namer is a Source whose samples have names, such as their files.
type Namer interface {
	Name(index int) string
}

// Placer is a Source of volumes that lie on grids of their own.
type Placer interface {
	Placement(index, field int) regrid.Placement
}

// Filer is a Source whose samples come from a list of files, any number from each.
type Filer interface {
	FileCount() int
	// FileNumbers gives the position in that list of each sample's file.
	FileNumbers(ctx context.Context) ([]int, error)
}

// Preparer is a Source that reads its files through before the first sample. Its Info may then know its Len and Classes.
type Preparer interface {
	// Prepare does nothing more once it has succeeded. The function training marks the samples that values are
	// measured on, and may itself read the source. If it is nil, all samples are used.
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

// Mixer is a Stream of several files, which it can also read side by side, so that a shuffle's buffer sees more than one.
type Mixer interface {
	Files() int
	// Renumbers reports whether a MixedScanner gives other indices than a plain Scan, as the files have not been counted.
	Renumbers() bool
	// ScanMixed gives the records of one pass, in an order that depends on the key alone.
	ScanMixed(ctx context.Context, key random.Key) (MixedScanner, error)
}

// MixedScanner is a Scanner whose records are out of order.
type MixedScanner interface {
	Scanner
	// Index is the position that the latest record has in a plain Scan, unless the source renumbers them.
	Index() int
}

// Warner is a Source that can find likely mistakes in its files, once it has been prepared.
type Warner interface {
	// Warnings may read the files through. It gives each warning only once, however many datasets share the source.
	Warnings(ctx context.Context) ([]Warning, error)
}

// Warning is a message, with one of the names in package warning.
type Warning struct{ Name, Message string }
