package stages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
	"github.com/pipe/pipe/stages/internal/source/tables"
)

// combination is the compiled parts of a concat, a zip or a mix. As a source.Source it only describes their samples, which
// the plan reads from the parts themselves.
type combination struct {
	kind   string
	how    combiner
	parts  []*compiler // as their last stages left them
	fields []sample.Field
	length int
	lead   int // the part of a zip whose indices and names the pairs have
	info   source.Info

	warned   bool
	warnings []source.Warning // that have yet to be given
}

func (j *combination) zipped() bool { return j.kind == "zip" }

func (j *combination) datasets() []*Dataset {
	datasets := make([]*Dataset, len(j.parts))
	for i, part := range j.parts {
		datasets[i] = part.dataset
	}
	return datasets
}

// total is the sum of the parts' lengths, or Unknown or Endless.
func (j *combination) total() (total int) {
	for _, d := range j.datasets() {
		if d.length < 0 || total < 0 {
			total = min(total, d.length)
		} else {
			total += d.length
		}
	}
	return total
}

// whole reports whether each part gives each sample of a plain source once.
func (j *combination) whole() bool {
	return !slices.ContainsFunc(j.parts, func(part *compiler) bool { return !part.givesEachOnce() })
}

func (c *compiler) givesEachOnce() bool {
	d := c.dataset
	return !d.plan.Derived() && !hasStage(c.spec.Stages, "take", "skip", "shard", "filter", "repeat", "balance") && d.info.Kept == nil && !d.info.SkipErrors
}

func (j *combination) notes() []string {
	notes := make([]string, len(j.parts))
	for i, d := range j.datasets() {
		notes[i] = d.describeSource()
	}
	return notes
}

// having calls visit with each part that has a field, and the field's index there.
func (j *combination) having(name string, visit func(part *compiler, field int)) {
	for _, part := range j.parts {
		if field := sample.Index(part.ops.Fields, name); field >= 0 {
			visit(part, field)
		}
	}
}

// scales describes what the parts' ops do to each field, as far as they agree.
func (j *combination) scales() []op.Scale {
	scales := make([]op.Scale, len(j.fields))
	for i, f := range j.fields {
		var all []op.Scale
		j.having(f.Name, func(part *compiler, field int) { all = append(all, part.dataset.plan.Scale(field)) })
		if len(slices.CompactFunc(all, func(a, b op.Scale) bool { return reflect.DeepEqual(a, b) })) == 1 {
			scales[i] = all[0]
		}
	}
	return scales
}

// describe sets the Info from that of the parts.
func (j *combination) describe() error {
	info := source.Info{Fields: j.fields, Len: max(j.length, Unknown), Classes: firstClasses(j.datasets())}
	for _, part := range j.parts {
		own := part.dataset.info
		info.Paths, info.Decoder = append(info.Paths, own.Paths...), cmp.Or(info.Decoder, own.Decoder)
		info.Measured, info.Measurements = append(info.Measured, own.Measured...), append(info.Measurements, own.Measurements...)
		info.Remote = info.Remote || own.Remote
		info.SkipErrors = info.SkipErrors || own.SkipErrors && part.within.skipsPairs
	}
	info.Ranges, info.Gaps, info.Tokens = map[string]sample.Range{}, map[string]func() sample.Gaps{}, map[string]source.Tokens{}
	for _, f := range j.fields {
		if err := j.describeField(&info, f.Name); err != nil {
			return err
		}
	}
	j.info = info
	return j.compareClasses()
}

func (j *combination) describeField(info *source.Info, name string) (err error) {
	j.having(name, func(part *compiler, field int) {
		own := part.ops.Range(part.ops.Fields[field])
		if known, met := info.Ranges[name]; met && known.Basis == own.Basis {
			own = own.Including(known.Low, known.High)
		} else if met {
			own = sample.Range{}
		}
		if info.Ranges[name] = own; part.ops.Gaps[name] != nil {
			info.Gaps[name] = part.ops.Gaps[name]
		}
		tokens, isTokens := part.dataset.Tokens(field)
		if known, met := info.Tokens[name]; met && isTokens {
			if known.Digest() != tokens.Digest() {
				err = fmt.Errorf("field %q has the tokenizer %s in one part and %s in another; use one in all", name, known.Name, tokens.Name)
			}
			tokens.Greatest, tokens.SeenAll = max(tokens.Greatest, known.Greatest), tokens.SeenAll && known.SeenAll
		}
		if isTokens {
			info.Tokens[name] = tokens
		}
	})
	return err
}

// compareClasses refuses parts in which one number stands for different classes.
func (j *combination) compareClasses() error {
	known := map[string][]string{}
	for i, d := range j.datasets() {
		for _, f := range append(tables.NumberedFields(d.measuredSource()), tables.Numbered{Field: "label", Classes: d.info.Classes}) {
			earlier := known[f.Field]
			for number := range min(len(earlier), len(f.Classes)) {
				if earlier[number] != f.Classes[number] && !j.zipped() {
					return fmt.Errorf("class %d of field %q is %.60q in part %d, but %.60q in an earlier one; give all parts one list of classes",
						number, f.Field, f.Classes[number], i, earlier[number])
				}
			}
			if len(f.Classes) > len(earlier) {
				known[f.Field] = f.Classes
			}
		}
	}
	if !j.zipped() {
		j.info.Classes = known["label"]
	}
	return nil
}

func (j *combination) Info() source.Info { return j.info }

func (*combination) NewReader(context.Context) (source.Reader, error) {
	return nil, errors.ErrUnsupported
}

// Prepare follows that of the parts.
func (j *combination) Prepare(context.Context, func(context.Context) ([]bool, error)) error {
	if m, ok := j.how.(*mix); ok && !j.warned { // A table's length is known only now.
		j.warnings, j.warned = m.unreached(j), true
	}
	return j.describe()
}

func (j *combination) Warnings(context.Context) ([]source.Warning, error) {
	warnings := j.warnings
	j.warnings = nil
	return warnings, nil
}
