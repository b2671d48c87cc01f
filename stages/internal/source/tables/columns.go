package tables

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// columnField is a field of the sources csv and parquet, as a spec describes it.
type columnField struct {
	Columns  *columnList         `spec:"columns,required" doc:"A column's name gives a scalar, or the column's list. A list of names gives a vector, and so does a glob such as pixel*, in the file's order."`
	Except   schema.List[string] `spec:"except" doc:"Names or globs of columns to leave out of those."`
	DType    *tensor.DType       `spec:"dtype" doc:"Type of its elements. The default is float32, an image's own, or uint8 for raw bytes."`
	Classes  *classList          `spec:"classes" resume:"measured" doc:"The text values that stand for 0, 1 and so on; or auto for those of the training samples, sorted. Any other counts as missing."`
	OneHot   bool                `spec:"one_hot" default:"false" doc:"Whether each column gives a value for each class: 1 for those in its cell, and otherwise 0. The classes then default to auto."`
	Missing  *missingRule        `spec:"missing" resume:"measured" doc:"What stands in for an empty cell: a number, one for each column, or each column's mean or median in the training samples. skip leaves out the row. Without it, an empty cell is an error."`
	Split    *string             `spec:"split" doc:"The separator of a list that is written in one cell. A space stands for any white space."`
	Decode   string              `spec:"decode" enum:"image,raw" doc:"With image, a cell holds an image or the path of one, from the table's folder. With raw, its bytes are the values."`
	Path     *string             `spec:"path" doc:"The path of each image, from the table's folder, with {} where the cell goes: train/{}.png."`
	Channels *int                `spec:"channels" min:"1" max:"4" doc:"Converts each image to grey (1), grey and alpha (2), RGB (3) or RGBA (4)."`

	Tokenizer *source.TokenizerName `spec:"tokenizer" doc:"Turns a cell's text into int32 ids, with any special tokens: bytes; characters, for those of the training rows; a tokenizer.json; or a model's folder or hf:// name."`
	MaxLength *int                  `spec:"max_length" min:"1" doc:"The most tokens that a cell gives. It counts the special ones, and keeps them."`
}

type columnList struct {
	One  string
	Many []string
}

func (c *columnList) Forms() []any { return []any{&c.Many, &c.One} }

type classList struct {
	Auto  string `enum:"auto"`
	Names []string
}

func (c *classList) Forms() []any { return []any{&c.Names, &c.Auto} }

type missingRule struct {
	Value  float64
	Values []float64
	Word   string `enum:"skip,mean,median"`
}

func (m *missingRule) Forms() []any { return []any{&m.Value, &m.Values, &m.Word} }

// fieldOptions is a field as a spec describes it, for any kind of source.
type fieldOptions interface{ configure(f *tableField) error }

// newFields turns the options of the fields into tableFields. If it finds faults, it reports all of them and returns false.
func newFields[T fieldOptions](env source.Env, specs schema.Map[T]) (fields []*tableField, ok bool) {
	for _, spec := range specs {
		f := &tableField{place: env.Place.At("fields").At(spec.Name), hasGapOptions: true}
		f.output.Name = spec.Name
		if err := spec.Value.configure(f); err != nil {
			env.Faults.Errorf(spec.Place, "field %q: %v", spec.Name, err)
			continue
		}
		fields = append(fields, f)
	}
	return fields, len(fields) == len(specs)
}

func (c columnField) configure(f *tableField) error {
	f.decode, f.columns, f.vector = decoding(c.Decode), c.Columns.Many, c.Columns.Many != nil
	f.except, f.oneHot, f.hasColumnOptions = c.Except, c.OneHot, true
	if !f.vector {
		f.columns = []string{c.Columns.One}
	}
	if c.DType != nil {
		f.output.Type.DType = *c.DType
	}
	if c.Channels != nil {
		f.channels = *c.Channels
	}
	if c.Path != nil {
		f.pathPattern = *c.Path
	}
	if c.Split != nil {
		f.split, f.vector = *c.Split, true
	}
	if c.OneHot && c.Classes == nil {
		c.Classes = &classList{Auto: "auto"}
	}
	switch err := c.configureTokens(f); {
	case err != nil:
		return err
	case len(f.columns) == 0:
		return errors.New("name at least one column")
	case c.Split != nil && (f.split == "" || f.decode != asNumbers):
		return errors.New(`split takes a separator, such as " " or ";", and no decode`)
	case (c.Path != nil || c.Channels != nil) && f.decode != asImage:
		return errors.New("path and channels are for images; add decode: image")
	case c.Path != nil && !strings.Contains(f.pathPattern, "{}"):
		return fmt.Errorf(`path needs {} where each cell goes, such as "%s/{}.png"`, strings.TrimSuffix(f.pathPattern, "/"))
	case f.decode == asNumbers:
		f.output.Type.DType = cmp.Or(f.output.Type.DType, tensor.Float32)
	}
	return f.configureValues(c.Classes, c.Missing)
}

var errDecodeOptions = errors.New("decode takes one column, no classes, and no missing but skip")

// configureValues applies the options classes and missing, which may be nil.
func (f *tableField) configureValues(classes *classList, missing *missingRule) error {
	var fills []float64
	switch {
	case missing == nil:
	case missing.Word == "skip":
		f.skipsMissing = true
	case missing.Word != "":
		f.statistic, fills = statistic(missing.Word), []float64{0} // Until it has been measured.
	case missing.Values == nil:
		fills = []float64{missing.Value}
	case len(missing.Values) == 0:
		return errors.New("missing lists no number")
	default:
		fills = missing.Values
	}
	for _, value := range fills {
		cell := table.Cell{Kind: table.Float, Float: value}
		if dtype := f.output.Type.DType; dtype != tensor.Invalid && !f.oneHot && !putNumber(make([]byte, 8), dtype, cell) {
			return fmt.Errorf("%v cannot hold the missing value %v", dtype, cell)
		}
		f.fills = append(f.fills, cell)
	}
	switch {
	case f.decode != asNumbers && (classes != nil || fills != nil):
		return errDecodeOptions
	case classes == nil:
		return nil
	case f.statistic != "":
		return fmt.Errorf("classes have no %s; set missing to a class's number, or to skip", f.statistic)
	}
	if f.classes = (&vocabulary{auto: classes.Auto != ""}); f.classes.auto {
		return nil
	}
	if f.classes.set(classes.Names); len(classes.Names) == 0 || len(f.classes.numbers) < len(classes.Names) {
		return errors.New("classes must list at least one value, and none twice")
	}
	if f.oneHot {
		return nil
	}
	return source.CheckHolds(f.output.Type.DType, len(classes.Names)-1)
}
