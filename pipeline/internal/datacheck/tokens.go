package datacheck

import (
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// tokens describes a field by its name, if it holds a tokenizer's ids.
func (d Dataset) tokens(field string) (stages.Tokens, bool) {
	for i, f := range d.Data.Fields() {
		if f.Name == field {
			return d.Data.Tokens(i)
		}
	}
	return stages.Tokens{}, false
}

// CheckTokens holds each tokenizer against the first dataset's, and against the layers and losses that read its ids.
// It stops at the first fault of each kind, which the other fields and datasets would mostly repeat.
func CheckTokens(datasets []Dataset, faults *schema.Faults) {
	same, fit := true, true
	for _, d := range datasets {
		for _, f := range d.Data.Fields() {
			if tokens, ok := d.tokens(f.Name); ok {
				same = same && sameTokenizer(d, datasets[0], f.Name, tokens, faults)
				fit = fit && tokensFit(d, f.Name, tokens, faults)
			}
		}
	}
}

func sameTokenizer(d, first Dataset, field string, own stages.Tokens, faults *schema.Faults) bool {
	theirs, ok := first.tokens(field)
	if !ok || own.Digest() == theirs.Digest() {
		return true
	}
	faults.NamedWarnf(warning.TokenizersDiffer, own.Place, "field %q has the tokenizer %s in data.%s, but %s in data.%s, so one id stands for different text; give both the same",
		field, own.Name, d.Name, theirs.Name, first.Name)
	return false
}

func tokensFit(d Dataset, field string, tokens stages.Tokens, faults *schema.Faults) bool {
	limit := d.use(field).limit
	if limit == nil || limit.Probabilities != nil || tokens.Size() <= limit.Count {
		return true
	}
	const fix = "size the model for the tokenizer's %d ids, or use the tokenizer that the model was made for"
	switch ignored := limit.Ignore != nil && *limit.Ignore == int(tokens.Greatest); {
	case int(tokens.Greatest) >= limit.Count && !ignored:
		faults.Errorf(tokens.Place, "field %q of data.%s holds the id %d, but %s takes only ids below %d; "+fix,
			field, d.Name, tokens.Greatest, limit.Reader, limit.Count, tokens.Size())
		return false
	case !tokens.SeenAll:
		faults.NamedWarnf(warning.SmallVocabulary, tokens.Place, "field %q of data.%s may hold ids up to %d, but %s takes only those below %d, so a later sample may end the run; "+fix,
			field, d.Name, tokens.Size()-1, limit.Reader, limit.Count, tokens.Size())
		return false
	}
	return true
}
