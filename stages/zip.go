package stages

import (
	"cmp"
	"slices"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/sample"
)

type zip struct{ partList }

func (*zip) check(c *compiler, _ schema.Place, j *combination) bool {
	before := len(c.faults.Errors())
	j.length = Unknown
	for i, part := range j.parts {
		for _, f := range part.ops.Fields {
			if sample.Index(j.fields, f.Name) >= 0 {
				c.faults.Errorf(part.spec.Place, "part %d has a field %q, and so has an earlier one; give it another name in its source", i, f.Name)
			}
		}
		j.fields = append(j.fields, part.ops.Fields...)
		switch length := part.dataset.length; {
		case length == Endless:
			c.faults.Errorf(part.spec.Place, "part %d repeats for ever, but the parts of zip must have one length; give repeat a count, or move it to the dataset's own stages", i)
		case length != Unknown && j.length != Unknown && length != j.length:
			c.faults.Errorf(part.spec.Place, "part %d has %d samples, but an earlier one has %d; check that they belong together, or cut the longer with take", i, length, j.length)
		case length != Unknown:
			j.length = length
		}
		warnOfRandomPairs(part, len(j.parts))
	}
	j.lead = leadOf(j, c.groupName())
	return len(c.faults.Errors()) == before
}

func warnOfRandomPairs(part *compiler, parts int) {
	switch info := part.dataset.info; {
	case parts == 1:
	case part.shuffled || slices.ContainsFunc(part.spec.Stages, reshuffles):
		part.faults.NamedWarnf(warning.RandomPairs, part.spec.Place, "this part's order is random, so zip pairs its samples with any of the others'; "+
			"move shuffle or balance to the dataset's own stages")
	case !part.within.skipsPairs && (info.SkipErrors || info.Kept != nil):
		part.faults.NamedWarnf(warning.RandomPairs, part.spec.Place, "a sample that this part skips would shift all later pairs; move its stages to the dataset's own, so that zip skips whole pairs")
	}
}

func reshuffles(s schema.Component[stage]) bool {
	options, shuffles := s.Value.(*shuffle)
	return shuffles && options.Reshuffle
}

// leadOf chooses the part that a split needs to look at, or else one that has names.
func leadOf(j *combination, group string) int {
	has := func(field string) func(*Dataset) bool {
		return func(d *Dataset) bool { return sample.Index(d.info.Fields, field) >= 0 }
	}
	named := func(d *Dataset) bool { return d.plan.Named() }
	tests := []func(*Dataset) bool{has(cmp.Or(group, "label")), named}
	if j.parts[0].env.Name != "train" {
		tests = tests[1:]
	}
	for _, test := range tests {
		if lead := slices.IndexFunc(j.datasets(), test); lead >= 0 {
			return lead
		}
	}
	return 0
}

func (*zip) join(c *compiler, j *combination, plans []flow.Plan) {
	d, kept := c.dataset, make([]flow.Selector, len(j.parts))
	for i, part := range j.parts {
		if part.within.skipsPairs {
			kept[i] = flow.Marked(part.dataset.info.Kept)
		}
	}
	d.plan.Zip(plans, j.notes(), j.scales(), j.lead, kept)
	lead := j.parts[j.lead]
	if c.env.Part.splits() && !lead.givesEachOnce() || slices.ContainsFunc(kept, func(s flow.Selector) bool { return s != nil }) {
		d.length = Unknown
	}
	if !c.selectPart() {
		return
	}
	d.plan.Select(c.env.Part.String(), d.sideOf(lead.dataset))
	for i, part := range j.parts {
		if i != j.lead && !c.env.Part.HeldOut && (part.shuffled || hasStage(part.spec.Stages, "repeat")) {
			c.faults.NamedWarnf(warning.SplitLeak, part.spec.Place, "this part's samples are in several pairs, and so on both sides of the split; give data.validation a source of its own")
		}
	}
}
