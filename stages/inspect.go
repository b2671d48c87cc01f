package stages

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// Scale says how a dataset's ops scale a field, as far as the spec tells.
type Scale = op.Scale

// Scale describes one of the Fields.
func (d *Dataset) Scale(field int) Scale { return d.plan.Scale(field) }

// Inspection says what [Dataset.Inspect] reads, and whom it tells.
type Inspection struct {
	Most   int   // samples, which are then evenly spread; 0 for all
	Hashed []int // the Fields whose bytes in the source make up a sample's Hash
	Logger hclog.Logger
	// Begin is told the samples that the dataset has, how many of those will be read, and the rows that its source leaves out.
	Begin func(samples, reading, leftOut int)
	// Visit is called for each sample, by many goroutines at once.
	Visit func(Inspected)
}

// Inspected is one sample. Its Fields are valid only during the call that it is passed to.
type Inspected struct {
	Index  int
	Fields []Tensor // after the ops
	Raw    bool     // whether the ops could not run, so that the Fields are the source's
	Hash   uint64   // it can be compared only within one process
	// Err says why the sample has no Fields. If it is Skipped, a run would leave the sample out, and otherwise fail.
	Err     error
	Skipped bool
}

var hashSeed = maphash.MakeSeed()

// Inspect reads each sample of the first pass once, and carries on past those that fail. It neither fills nor uses caches.
//
// If the dataset cannot be measured, its ops cannot run. Inspect then visits the samples of the whole source as they
// are, since one of them is likely to be the cause, and returns the error of measuring.
func (d *Dataset) Inspect(ctx context.Context, in Inspection) error {
	if err := d.prepare(ctx); err != nil {
		return err
	}
	plan, unmeasured := d.plan, d.measure(ctx)
	if unmeasured != nil {
		if d.combination != nil { // Its parts have ops of their own.
			return unmeasured
		}
		plan = plan.Plain()
	}
	limit := 0
	if d.generated() { // It may never end.
		limit = in.Most
	}
	members, err := plan.Members(ctx, limit)
	if err != nil {
		return err
	}
	leftOut, err := d.countLeftOut(ctx)
	if err != nil {
		return err
	}
	if heldOut := d.split != nil && d.train != nil; !heldOut { // Otherwise the source is the training set's to speak for.
		if err := d.logWarnings(ctx, in.Logger); err != nil {
			return err
		}
	}
	chosen := spreadEvenly(len(members), cmp.Or(in.Most, len(members)))
	for i, position := range chosen {
		chosen[i] = members[position]
	}
	in.Begin(len(members), len(chosen), leftOut)

	ops := plan.Ops()
	hashed := sourceFields(ops, in.Hashed)
	err = plan.Inspect(ctx, chosen, Options{Logger: in.Logger}, func(s flow.Inspected) {
		result := Inspected{Index: s.Index, Raw: unmeasured != nil, Err: s.Err, Skipped: s.Unreadable}
		for i, value := range s.Out {
			result.Fields = append(result.Fields, value.Tensor)
			if want := ops.Out[i]; !result.Raw && d.batchSize > 0 && want.Type.Shape.Known() && !value.Equal(want.Type) {
				result.Fields, result.Err = nil, fmt.Errorf("data.%s: field %q of sample %s is %v, but the others are %v; add a resize or a crop_or_pad",
					plan.Name, want.Name, plan.SampleName(s.Index), value.Type, want.Type)
				break
			}
		}
		result.Hash = hashFields(s, hashed)
		in.Visit(result)
	})
	return cmp.Or(err, unmeasured)
}

// hashFields hashes some fields of a sample as it was read. If the ops of a part have made them all, it hashes those it has.
func hashFields(s flow.Inspected, names []string) (hash uint64) {
	named := func(f sample.Field) bool { return slices.Contains(names, f.Name) }
	all := len(names) > 0 && !slices.ContainsFunc(s.Fields, named)
	for i, f := range s.Fields {
		if all || named(f) {
			hash = maphash.Comparable(hashSeed, [2]uint64{hash, maphash.Bytes(hashSeed, s.In[i].Data)})
		}
	}
	return hash
}

// generated reports whether the samples come from a program as it runs.
func (d *Dataset) generated() bool {
	_, streamed := d.plan.Source.(source.Stream)
	_, stored := d.plan.Source.(source.Filer)
	return streamed && !stored || slices.ContainsFunc(d.parts(), (*Dataset).generated)
}

// countLeftOut counts the rows of the dataset's Part that the source does not keep.
func (d *Dataset) countLeftOut(ctx context.Context) (count int, err error) {
	if d.info.Kept == nil {
		missing, err := d.missing(ctx)
		return len(missing), err
	}
	var part []bool
	kept, err := d.info.Kept(ctx)
	if err == nil && d.part != nil {
		part, err = d.part(ctx)
	}
	for i := range kept {
		if !kept[i] && (part == nil || i < len(part) && part[i]) {
			count++
		}
	}
	return count, err
}

// sourceFields names the inputs of a chain that some fields of its result are made from.
func sourceFields(ops op.Chain, fields []int) (names []string) {
	_, needed := ops.Only(slices.DeleteFunc(slices.Clone(fields), func(field int) bool { return field >= len(ops.Out) })...)
	for i, f := range ops.In {
		if needed[i] {
			names = append(names, f.Name)
		}
	}
	return names
}

// spreadEvenly gives at most so many of the numbers below count.
func spreadEvenly(count, most int) []int {
	chosen := make([]int, min(count, most))
	for i := range chosen {
		chosen[i] = i * count / len(chosen)
	}
	return chosen
}
