package stages

import (
	"context"
	"slices"

	"github.com/pipe/pipe/stages/internal/flow"
)

// leaves lists the plain datasets whose samples a Part chooses among. A pair of a zip goes where its lead's member does.
func (d *Dataset) leaves() (leaves []*Dataset) {
	switch j := d.combination; {
	case j == nil:
		return []*Dataset{d}
	case j.zipped():
		return j.parts[j.lead].dataset.leaves()
	}
	for _, part := range d.parts() {
		leaves = append(leaves, part.leaves()...)
	}
	return leaves
}

// sideOf selects those samples of one of d's parts that lie on d's side of its Part. All the copies and pieces of a sample
// lie on one side.
func (d *Dataset) sideOf(part *Dataset) flow.Selector {
	return func(ctx context.Context) (func(int) bool, error) {
		marks, err := d.part(ctx)
		if err != nil {
			return nil, err
		}
		leaves, bounds := d.leaves(), append(slices.Clone(d.split.firsts), len(marks))
		return part.byLeaf(func(leaf *Dataset) []bool {
			i := slices.Index(leaves, leaf)
			return marks[bounds[i]:bounds[i+1]]
		}), nil
	}
}

// byLeaf gives a test of the dataset's indices, from marks on the samples of its leaves' sources.
func (d *Dataset) byLeaf(marksOf func(leaf *Dataset) []bool) func(index int) bool {
	stride := d.plan.Stride()
	switch j := d.combination; {
	case j == nil:
		marks := marksOf(d)
		return func(index int) bool { return index/stride < len(marks) && marks[index/stride] }
	case j.zipped():
		keeps := j.parts[j.lead].dataset.byLeaf(marksOf)
		return func(index int) bool { return keeps(index / stride) }
	}
	var tests []func(int) bool
	for _, part := range d.parts() {
		tests = append(tests, part.byLeaf(marksOf))
	}
	firsts := d.plan.Firsts()
	return func(index int) bool {
		i := flow.PartOf(firsts, index/stride)
		return tests[i](index/stride - firsts[i])
	}
}
