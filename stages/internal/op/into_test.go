package op

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
)

func TestIntoLeavesTheFieldAsItIs(t *testing.T) {
	x := tensor.Of([]uint8{1, 2, 3}, 3)
	chain := mustCompile(t, "rescale: 2, slice: {start: -1, into: y}, slice: {stop: 1, into: old}, slice: {stop: -1}", field("x", x), field("old", x))
	for _, eager := range []bool{false, true} {
		got := run(t, chain, eager, 2, x, x)[1]
		if text := fmt.Sprint(floats(got[0]), floats(got[1]), floats(got[2])); text != "[2 4] [2] [6]" {
			t.Errorf("x, old and y are %s", text)
		}
	}
	if _, needed := chain.Only(1); !slices.Equal(needed, []bool{true, false}) || chain.Keeps(1) || chain.Scale(1).Maps != nil {
		t.Errorf("the field that was replaced needs %v, and has the scale %v", needed, chain.Scale(1))
	}
}

func TestWarnsOfAnIntoThatIsNeverKept(t *testing.T) {
	for ops, want := range map[string][]string{
		"slice: {start: 1, into: y}":                       {`stores its result in "y", and only "image" is kept`},
		"slice: {start: 1, into: y}, expr: image - max(y)": nil,
	} {
		c := &Compiler{Faults: new(schema.Faults), Fields: segmentation[:1]}
		loaded := load(t, ops, c.Faults)
		c.WarnOfUnusedInto(c.Compile(loaded), loaded)
		wantFaults(t, ops, append(c.Faults.Errors(), c.Faults.Warnings()...), want)
	}
}
