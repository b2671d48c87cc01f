package tables

import (
	"slices"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/preprocessing"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/source"
)

// Describe says how a source of a stored run makes a field from plain columns, and gives the field's type. The table is
// nil for any other field: one of images, tokens or lists, or one that comes from no table. Shape is the field's, if known.
func Describe(o source.Options, name string, shape tensor.Shape, trained []Numbered) (_ *preprocessing.Table, t tensor.Type) {
	columns, _ := columnOptions(o)
	options, ok := columns.Get(name)
	f := new(tableField)
	if !ok || options.Tokenizer != nil || options.configure(f) != nil || f.decode != asNumbers || f.split != "" {
		return nil, t
	}
	measured := Numbered{Columns: f.columns}
	if at := slices.IndexFunc(trained, func(n Numbered) bool { return n.Field == name }); at >= 0 {
		measured = trained[at]
	}
	d := &preprocessing.Table{Columns: f.columns, OneHot: f.oneHot}
	if options.chooses() {
		d.Columns, f.vector = measured.Columns, true
	}
	if f.classes != nil {
		if d.Classes = f.classes.names; f.classes.auto {
			d.Classes = measured.Classes
		}
	}
	for i := 0; f.fills != nil && i < len(d.Columns); i++ {
		d.Fills = append(d.Fills, f.fills[i%len(f.fills)].Float)
	}
	if f.statistic != "" {
		d.Fills = map[statistic][]float64{mean: measured.Mean, median: measured.Median}[f.statistic]
	}
	switch t = f.output.Type; {
	case f.oneHot:
		t.Shape = tensor.Shape{len(d.Columns) * len(d.Classes)}
	case f.vector:
		t.Shape = tensor.Shape{len(d.Columns)}
	}
	if shape != nil && !shape.Equal(t.Shape) { // Its cells hold lists.
		return nil, t
	}
	return d, t
}

// chooses reports whether the field's columns depend on those that a file has.
func (c columnField) chooses() bool {
	return len(c.Except) > 0 || slices.ContainsFunc(append(slices.Clip(c.Columns.Many), c.Columns.One), table.IsGlob)
}
