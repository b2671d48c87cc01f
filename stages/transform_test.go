package stages

import (
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

func TestTransformAppliesOpsOutsideADataset(t *testing.T) {
	in, d := tensor.Of([]uint8{1, 2}, 2), load(t, "ops: [rescale: 3]", nil)
	transform := CompileOps(d.Ops, "x", in.Type, Env{}, &d.faults)
	if out, err := transform.Apply(t.Context(), 0, in); err != nil || !out.Equal(transform.Type()) || !slices.Equal(floats(out), []float32{3, 6}) {
		t.Errorf("got %v and the error %v", out, err)
	}
}

func TestTransformHasNothingToMeasureOn(t *testing.T) {
	d := load(t, "ops: [normalize]", nil)
	if CompileOps(d.Ops, "x", tensor.Of([]uint8{1}, 1).Type, Env{}, &d.faults) != nil {
		t.Error("it compiled")
	}
	wantFaults(t, d.faults.Errors(), "give normalize a mean and a std")
}
