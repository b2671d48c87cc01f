package stages

import (
	"slices"

	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages/internal/source"
	"github.com/pipe/pipe/stages/internal/source/text"
)

// Tokens describes a field that holds a tokenizer's ids.
type Tokens = source.Tokens

// Tokens describes one of the Fields, if it holds the ids that its source's tokenizer gave.
func (d *Dataset) Tokens(field int) (_ Tokens, ok bool) {
	ops := d.plan.Ops()
	if field >= len(ops.In) || !ops.KeepsIDs(field) || slices.Contains(d.lostTokens, ops.In[field].Name) {
		return Tokens{}, false
	}
	tokens, ok := d.info.Tokens[ops.In[field].Name]
	return tokens, ok
}

// Tokenizers lists those of the dataset, and of all that were compiled with the same training set.
func (d *Dataset) Tokenizers() []tokenizer.Named { return d.tokenizers.Used() }

// tokenizers gives the training set's, if there are any to share.
func (env Env) tokenizers() *source.Tokenizers {
	if env.Train != nil && env.Train.tokenizers != nil {
		return env.Train.tokenizers
	}
	return &source.Tokenizers{RunFolder: env.RunFolder}
}

// warnOfSharedText warns if a model would be scored on tokens that it has been trained on.
func (c *compiler) warnOfSharedText() {
	own, train := c.dataset.plan.Source, c.env.Train
	switch {
	case train == nil || c.env.Name == "predict":
	case c.env.Part.HeldOut:
		if text.SamplesOverlap(own) {
			c.faults.NamedWarnf(warning.SplitLeak, c.env.Part.Place, "the text's samples overlap, as shift is below context, so the held-out ones are trained on too; "+
				"give the datasets sources with part: [0, 0.9] and part: [0.9, 1]")
		}
	case text.Overlap(own, train.plan.Source) && len(c.dataset.splitStages) == 0:
		c.faults.NamedWarnf(warning.SplitLeak, c.spec.Source.At("part"), "data.%s holds text that data.train has too; give them parts that do not overlap, such as [0, 0.9] and [0.9, 1]", c.env.Name)
	}
}
