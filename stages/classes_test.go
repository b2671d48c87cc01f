package stages

import "testing"

func TestWarnsOfARemapOfLabelsThatHaveNames(t *testing.T) {
	for _, c := range []struct {
		source, field string
		want          []string
	}{
		{"{shapes: {count: 4}}", "label", []string{`still call class 0 "background"`}},
		{"{shapes: {count: 4}}", "mask", nil},
		{"{photos: {count: 4}}", "label", nil},
	} {
		d := load(t, spec(c.source, "{map: [{remap: {values: {0: 1, 1: 0}, field: "+c.field+"}}]}", true), nil)
		d.mustCompile(t, Part{})
		wantFaults(t, d.faults.Warnings(), c.want...)
	}
}
