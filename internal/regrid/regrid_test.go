package regrid

import (
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/format/nifti"
	"github.com/pipe/pipe/internal/tensor"
)

func TestEachAxisIsSampledAtTheCentresOfItsVoxels(t *testing.T) {
	for axis := range 3 {
		from, to := [3]int{1, 1, 1}, [3]int{1, 1, 1}
		from[axis], to[axis] = 2, 4
		volume := tensor.Of([]float32{0, 8}, from[0], from[1], from[2], 1)
		for linear, want := range map[bool][]float32{true: {0, 2, 6, 8}, false: {0, 0, 8, 8}} {
			got := tensor.New(tensor.Float32, to[0], to[1], to[2], 1)
			if NewSampler(volume, Stretch(to, from), to, linear).Fill(got); !slices.Equal(got.Float32s(), want) {
				t.Errorf("along axis %d, linear %v: got %v, want %v", axis, linear, got.Float32s(), want)
			}
		}
	}
}

func TestAPlacementFollowsAResizeAndACrop(t *testing.T) {
	p := Place(nifti.PlainGrid([3]int{1, 1, 4}))
	if !p.Unchanged() {
		t.Error("a new placement has changed")
	}
	p.Resize([3]int{1, 1, 8})
	p.Centre([3]int{1, 1, 4})
	back := tensor.New(tensor.Float32, 1, 1, 4, 1)
	NewSampler(tensor.Of([]float32{1, 3, 5, 7}, 1, 1, 4, 1), p.Map, p.Grid.Size(), true).Fill(back)
	if from, to := p.Covered(2); from != 1 || to != 3 || !slices.Equal(back.Float32s()[from:to], []float32{2, 6}) || p.Unchanged() {
		t.Errorf("the field covers %d to %d of %v", from, to, back.Float32s())
	}
}
