package tables

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// columnField is a field of the sources csv and parquet, as a spec describes it.
type columnField struct {
	Columns *columnList   `spec:"columns,required" doc:"A column's name gives a scalar, or the column's list. A list of names gives a vector."`
	DType   *tensor.DType `spec:"dtype" doc:"Type of its elements. The default is float32, an image's own, or uint8 for raw bytes."`
	Classes *classList    `spec:"classes" resume:"measured" doc:"The text values that stand for 0, 1 and so on; or auto for those of the training samples, sorted. Any other counts as missing."`
	Missing *missingRule  `spec:"missing" doc:"The number that stands in for an empty cell, or skip to leave out its row. Without it, an empty cell is an error."`
	Decode  string        `spec:"decode" enum:"image,raw" doc:"With image, a cell holds an image or the path of one, from the table's folder. With raw, its bytes are the values."`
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
	Value float64
	Skip  string `enum:"skip"`
}

func (g *missingRule) Forms() []any { return []any{&g.Value, &g.Skip} }

// columnFields turns the options of the fields into tableFields. If it finds faults, it reports all of them and returns false.
func columnFields(env source.Env, specs schema.Map[columnField]) (fields []*tableField, ok bool) {
	for _, spec := range specs {
		f := &tableField{place: env.Place.At("fields").At(spec.Name), hasColumnOptions: true}
		f.output.Name = spec.Name
		if err := spec.Value.configure(f, env); err != nil {
			env.Faults.Errorf(spec.Place, "field %q: %v", spec.Name, err)
			continue
		}
		fields = append(fields, f)
	}
	return fields, len(fields) == len(specs)
}

func (c columnField) configure(f *tableField, env source.Env) error {
	f.decode, f.columns, f.vector = decoding(c.Decode), c.Columns.Many, c.Columns.Many != nil
	if !f.vector {
		f.columns = []string{c.Columns.One}
	}
	if c.DType != nil {
		f.output.Type.DType = *c.DType
	}
	f.skipsMissing = c.Missing != nil && c.Missing.Skip != ""
	switch fills := c.Missing != nil && !f.skipsMissing; {
	case len(f.columns) == 0:
		return errors.New("name at least one column")
	case f.decode != asNumbers && (len(f.columns) > 1 || c.Classes != nil || fills):
		return errors.New("decode takes one column, no classes, and no missing but skip")
	case f.decode != asNumbers:
		return nil
	case fills:
		f.missingValue = &table.Cell{Kind: table.Float, Float: c.Missing.Value}
	}
	f.output.Type.DType = cmp.Or(f.output.Type.DType, tensor.Float32)
	if f.missingValue != nil && !putNumber(make([]byte, 8), f.output.Type.DType, *f.missingValue) {
		return fmt.Errorf("%v cannot hold the missing value %v", f.output.Type.DType, f.missingValue)
	}
	if c.Classes == nil {
		return nil
	}
	return c.Classes.configure(f, env)
}

func (c *classList) configure(f *tableField, env source.Env) error {
	f.classes = new(vocabulary)
	switch {
	case c.Auto == "":
		if f.classes.set(c.Names); len(c.Names) == 0 || len(f.classes.numbers) < len(c.Names) {
			return errors.New("classes must list at least one value, and none twice")
		}
		return source.CheckHolds(f.output.Type.DType, len(c.Names)-1)
	case env.Training:
		f.classes.measured = true
	default:
		if f.classes.trained = trainedClasses(env.Train, f); f.classes.trained == nil {
			return errors.New("classes: auto takes its list from data.train, which has none for this field; list them")
		}
	}
	return nil
}
