package stages

import (
	"github.com/pipe/pipe/internal/warning"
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
	for _, f := range tables.NumberedFields(train.plan.Source) {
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
