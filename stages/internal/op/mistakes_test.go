package op

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages/internal/sample"
)

func TestWarnsOfAnImageOpOnChannelsFirst(t *testing.T) {
	shaped := func(shape ...int) sample.Field { return field("x", tensor.New(tensor.Float32, shape...)) }
	wantWarning(t, "{resize: 16}", shaped(3, 32, 32), warning.ChannelsFirst, "3×32 pixels of 32 channels")
	wantWarning(t, "random_flip", shaped(3, 32, 24), warning.ChannelsFirst, "transpose")
	wantWarning(t, "{transpose: [1, 2, 0]}, {resize: 16}", shaped(3, 32, 32), "", "")
	wantWarning(t, "{rescale: 2}", shaped(3, 32, 32), "", "")
	wantWarning(t, "{random_crop: [1, 16]}", shaped(1, 32, 12), "", "")
	wantWarning(t, "{resize: 16}", shaped(4, 32, 3), "", "")
}

func TestWarnsOfOptionsWithNoEffect(t *testing.T) {
	for ops, want := range map[string]string{
		"{random_crop: {size: 4, fill: 9}}":                  "fill of random_crop has no effect",
		"{random_flip: {horizontal: false}}":                 "random_flip has no effect",
		"{random_zoom: 0.1}":                                 "under one pixel",
		"{random_crop: {size: 4, fill: 9, padding: 1}}":      "",
		"{random_flip: {horizontal: false, vertical: true}}": "",
		"{random_zoom: 0.2}, {random_rotate: 0}":             "",
	} {
		wantWarning(t, ops, picture("image", tensor.Uint8), warning.NoEffect, want)
	}
}

func TestOneHotWarnsOnceOfANumberOutsideItsClasses(t *testing.T) {
	for _, odd := range []int32{-1, 3, math.MaxInt32, math.MinInt32} {
		for at := range 19 {
			numbers := slices.Repeat([]int32{2}, 19)
			numbers[at] = odd
			if got := firstOutside(numbers, 3); got != at {
				t.Errorf("%d at %d was found at %d", odd, at, got)
			}
		}
	}
	if got := warningsOf(t, "{one_hot: 3}", tensor.Of([]int64{0, 3}, 2)); len(got) != 1 || !strings.Contains(got[0], `ops.yaml:1:8: field "x" holds 3, but`) {
		t.Errorf("got %q", got)
	}
	if got := warningsOf(t, "{one_hot: 128}", noise(tensor.Uint8, 8, 8)); got != nil {
		t.Errorf("got %q", got)
	}
}
