package stages

import (
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source/tables"
)

// compareClasses warns of a table whose spec lists a field's classes unlike the training set's, so that one number
// stands for two names. An image_folder checks its own list.
func (c *compiler) compareClasses() {
	train := c.dataset.train
	if train == nil || c.env.Part.HeldOut || c.dataset.info.Fields == nil {
		return
	}
	trained := map[string][]string{"label": train.info.Classes}
	for _, f := range tables.NumberedFields(train.measuredSource()) {
		trained[f.Field] = f.Classes
	}
	for _, f := range tables.NumberedFields(c.dataset.plan.Source) {
		theirs := trained[f.Field]
		if i := tables.FirstRenumbered(f.Classes, theirs); i >= 0 {
			c.faults.NamedWarnf(warning.ClassesDiffer, c.spec.Source.At("fields").At(f.Field).At("classes"),
				"class %d of field %q is %.60q here, but %.60q in data.train; list them in the same order, or write classes: auto", i, f.Field, f.Classes[i], theirs[i])
		}
	}
}

// warnOfRemappedLabel warns of a remap of labels that have names, because the names stay with the source's numbers.
func (c *compiler) warnOfRemappedLabel(o schema.Component[op.Op], compiled op.Chain) {
	label, names := sample.Index(compiled.In, "label"), c.dataset.info.Classes
	if o.Kind == "remap" && label >= 0 && len(names) > 0 && !compiled.Keeps(label) {
		c.faults.NamedWarnf(warning.ClassesDiffer, o.Place, "remap renumbers the labels but not their names, so reports and predictions still call class 0 %.60q; "+
			"to reorder the classes, list them in the source's classes instead", names[0])
	}
}
