package stages

import (
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

func TestDeferredScalingGivesTheSameBits(t *testing.T) {
	const pictures = "{shapes: {count: 10, size: 16}}"
	for stages, deferred := range map[string][]string{
		"{map: [{rescale: {scale: 1/255, offset: -0.3}}]}":                                            {"image"},
		"shuffle, {map: [{random_resized_crop: 9}, random_flip, {cast: uint8}, normalize]}":           {"image"},
		"{map: [{rescale: 1/255}, {normalize: {mean: 0.4, std: 0.3}}]}":                               {"image"},
		"{map: [{rescale: 1/255}]}, {map: [{normalize: {mean: 0.4}}]}, shuffle":                       {"image"},
		"{map: [{crop_or_pad: 8}]}, cache, {map: [normalize]}":                                        {"image"},
		"{map: [{cast: {field: mask, dtype: uint8}}, {rescale: {field: [image, mask], scale: 0.1}}]}": {"image", "mask"},
		"{map: [{rescale: 1/255}, {one_hot: {field: label, classes: 10}}]}":                           {"image"},
		"{map: [{rescale: 1/255}]}, cache":                                                            nil,
		"{map: [{rescale: 1/255}, {random_brightness: 0.1}]}":                                         nil,
		"{map: [{rescale: 1/255}, {expr: {field: y, value: mean(image)}}]}":                           nil,
		"{map: [{resize: 8}, {rescale: 1/255}]}":                                                      nil,
		"{map: [{rescale: {field: label, scale: 2}}]}":                                                nil,
	} {
		t.Run(stages, func(t *testing.T) {
			whole := dataset(t, pictures, stages+", {batch: 4}", true)
			view := whole.DeferScaling()
			got := firstPass(t, view)
			var names []string
			for i, field := range view.Fields() {
				if len(field.Scalings) == 0 {
					continue
				}
				if names = append(names, field.Name); field.Type.DType != tensor.Uint8 || view.SlotBytes() >= whole.SlotBytes() {
					t.Errorf("%s is %v, in slots of %d bytes", field.Name, field.Type, view.SlotBytes())
				}
				for _, batch := range got {
					batch.fields[i] = batch.fields[i].As(tensor.Float32)
					field.Scale(batch.fields[i].Float32s())
				}
			}
			if !slices.Equal(names, deferred) {
				t.Errorf("it defers the scaling of %v, want %v", names, deferred)
			}
			if !slices.EqualFunc(got, firstPass(t, whole), seen.equal) {
				t.Error("the batches differ")
			}
		})
	}
}
