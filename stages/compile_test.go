package stages

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const smallShapes = "{shapes: {count: 10, size: 8}}"

func TestEveryFaultIsReportedOnceWithItsFix(t *testing.T) {
	for stages, want := range map[string][]string{
		"map: [resize: 0, clip: {field: mask}], shard: {count: 2, index: 2}": {"", "needs min, max or both", "no shard 2"},
		"map: [resiz: 4, random_crop: 99], batch: 2":                         {`did you mean "resize"`},
		"map: [crop_or_pad: [4, 6], random_rot90], batch: 2":                 {"[?, ?, 3], which differs between samples"},
		"mapp: [resize: 9], map: [random_crop: 9, argmax: y]":                {`did you mean "map"`, `no field "y"`},
		"filter: image > 0":                       {"one answer for each sample"},
		"batch: 2, filter: label > 0":             {"move it before batch"},
		"batch: 2, batch: 2":                      {"in batches already"},
		"batch: {size: 11, drop_remainder: true}": {"leaves nothing of the 10"},
		"skip: 10, batch: 2":                      {"leaves nothing"},
		"repeat, shuffle, cache":                  {"give it a buffer", "put cache before repeat"},
		"batch: 2, prefetch_to_device, repeat":    {"must be the last stage"},
	} {
		t.Run(stages, func(t *testing.T) {
			d := load(t, spec(smallShapes, stages, true), nil)
			if train, _ := d.compile(Part{}); train != nil {
				t.Error("it compiled")
			}
			wantFaults(t, d.faults.Errors(), want...)
		})
	}
}

func TestFaultsOfSourcesLeaveTheStagesChecked(t *testing.T) {
	for source, want := range map[string]string{
		"null":                               "needs a source",
		"{arrays: {x: gone.npy}}":            "gone.npy does not exist",
		"{generate: {count: 2, fields: {}}}": "needs a field",
		"{generate: {count: 300, fields: {x: {dtype: uint8, fill: index}}}}": "uint8 cannot hold 299",
		"{generate: {count: 2, fields: {x: {fill: nrmal}}}}":                 `did you mean "normal"`,
		"{generate: {count: 2, fields: {x: [99999, 99999]}}}":                "over the limit",
	} {
		d := load(t, spec(source, "map: argmax, filter: x, batch: 2, batch: 2", true), nil)
		d.compile(Part{})
		wantFaults(t, d.faults.Errors(), want, "in batches already")
	}
}

func TestPipelinesThatAreLegalButWrongGetAWarning(t *testing.T) {
	for stages, want := range map[string][]string{
		"map: [random_brightness: 0.1], shuffle, cache": {"random_brightness comes before cache", "shuffle comes before cache"},
		"shuffle: {reshuffle: false}, cache, shuffle":   nil,
		"shuffle, skip: 2": {"leaks into training"},
		"shuffle, take: 2": nil,
	} {
		d := load(t, spec(smallShapes, stages, true), nil)
		d.mustCompile(t, Part{})
		wantFaults(t, d.faults.Warnings(), want...)
	}
}

func TestSplitAfterAReshuffleGetsAWarning(t *testing.T) {
	d := load(t, fmt.Sprintf("train: {source: %[1]s, stages: [shuffle, take: 8]}\nvalidation: {source: %[1]s, stages: [skip: 8]}", smallShapes), nil)
	d.mustCompile(t, Part{})
	wantFaults(t, d.faults.Warnings(), "take after a shuffle")
}

func TestMapThenBatchIsTheSamePlanAsMapAndBatch(t *testing.T) {
	describe := func(stages string, fuse bool) []string {
		return dataset(t, smallShapes, stages+", prefetch_to_device: 4", fuse).Describe()
	}
	const apart, together = "map: [rescale: 2], map: [clip: 1], batch: 2", "map_and_batch: {ops: [rescale: 2, clip: 1], size: 2}"
	want := []string{
		"shapes: 10 samples",
		"batch: 2",
		"map_and_batch: shapes → rescale → clip, fused, straight into the batch; workers auto",
		"prefetch_to_device: buffer 4, pinned",
	}
	for _, got := range [][]string{describe(apart, true), describe(together, true), describe(together, false)} {
		if !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	}
	if got := strings.Join(describe(apart, false), "\n"); strings.Contains(got, "fused") || strings.Count(got, "queue") != 2 {
		t.Errorf("with fuse false, got\n%s", got)
	}
}

func TestOtherBatchSizesCanBePlannedWithoutCompilingAgain(t *testing.T) {
	const source = "{shapes: {count: 9000, size: 64}}"
	got, want := dataset(t, source, "batch: 7, prefetch", true).WithBatchSize(1000), dataset(t, source, "batch: 1000, prefetch", true)
	if got.SlotBytes() != want.SlotBytes() || got.Slots() != want.Slots() || !slices.Equal(got.BatchSizes(), want.BatchSizes()) {
		t.Errorf("got %d slots of %d bytes, want %d of %d", got.Slots(), got.SlotBytes(), want.Slots(), want.SlotBytes())
	}
}
