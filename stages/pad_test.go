package stages

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// sentences has a field x of each of some lengths, which holds its sample's index plus 1, and a label.
type sentences struct {
	Lengths []int `spec:"lengths"`

	shapes        []tensor.Shape
	texts, labels atomic.Int64 // that have been read
}

func (s *sentences) Open(source.Env) source.Source {
	for _, length := range s.Lengths {
		s.shapes = append(s.shapes, tensor.Shape{length})
	}
	return s
}

func (s *sentences) Info() source.Info {
	return source.Info{Len: len(s.Lengths), Fields: []sample.Field{
		{Name: "x", Type: tensor.Type{DType: tensor.Int32, Shape: tensor.Shape{tensor.Unknown}}},
		{Name: "label", Type: tensor.Type{DType: tensor.Int32}},
	}}
}

func (s *sentences) NewReader(context.Context) (source.Reader, error) { return s, nil }
func (*sentences) Close() error                                       { return nil }

func (s *sentences) Read(at source.Address, into *sample.Sample) error {
	s.texts.Add(1)
	x := tensor.View[int32](into.Fields[0].Make(tensor.Type{DType: tensor.Int32, Shape: s.shapes[at.Index]}).Data)
	for i := range x {
		x[i] = int32(at.Index + 1)
	}
	if !into.Fields[1].Unwanted {
		s.labels.Add(1)
		tensor.View[int32](into.Fields[1].Make(tensor.Type{DType: tensor.Int32}).Data)[0] = int32(at.Index)
	}
	return nil
}

const someSentences = "{sentences: [1, 3, 2, 0, 4, 2, 1]}"

func TestBatchesArePaddedToTheLeastLengthThatHoldsThem(t *testing.T) {
	for stages, want := range map[string]string{
		"batch: {size: 2, pad: {x: 9}, lengths: [4, 2]}":                                     "1999 2229 | 33 99 | 5555 6699 | 79",
		"batch: {size: 3, pad: {x: 9}, lengths: 4, drop_remainder: true}":                    "1999 2229 3399 | 9999 5555 6699",
		"batch: {size: 2, pad: {x: 9}, lengths: [2, 3, 4], bucket: true}":                    "19 33 | 99 66 | 79 | 222 | 5555",
		"batch: {size: 2, pad: {x: 9}, lengths: [2, 4], bucket: true, drop_remainder: true}": "19 33 | 2229 5555 | 99 66",
		"map: {ops: [slice: {stop: 2}]}, batch: {size: 4, pad: {x: 9}, lengths: [2, 4]}":     "19 22 33 99 | 55 66 79",
		"take: 2, batch: {size: 1, pad: {x: 0}, lengths: [2, 4]}, map: [expr: x + present]":  "20 | 3330",
	} {
		for _, fuse := range []bool{true, false} {
			var batches []string
			for _, s := range firstPass(t, dataset(t, someSentences, stages, fuse)) {
				var rows []string
				for i, index := range s.indices {
					x, present := floats(s.fields[0].Row(i)), floats(s.fields[2].Row(i))
					rows = append(rows, strings.Trim(strings.ReplaceAll(fmt.Sprint(x), " ", ""), "[]"))
					marksText := func(x, present float32) bool { return (x != 9 && x != 0) == (present == 1) }
					if !slices.EqualFunc(x, present, marksText) || floats(s.fields[1])[i] != float32(index) {
						t.Errorf("%s: sample %d is %v, with present %v and the label %v", stages, index, x, present, floats(s.fields[1])[i])
					}
				}
				batches = append(batches, strings.Join(rows, " "))
			}
			if got := strings.Join(batches, " | "); got != want {
				t.Errorf("%s, fuse %v: got %s, want %s", stages, fuse, got, want)
			}
		}
	}
}

func TestPaddedBatchesDependOnNeitherWorkersNorFusingNorResuming(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	sources := []string{"{photos: 23}", "{photos: {count: 23, stream: true}}", "{photos: {count: 23, damaged: [0, 9], skip: true}}"}
	around := []string{
		"shuffle", "shuffle: 4", "repeat: 2", "take: 17", "cache", "cache: {path: FILE}", "prefetch: 2",
		"map: {ops: [random_flip, random_brightness: 0.3], workers: WORKERS}",
	}
	for range 60 {
		list := []string{around[r.IntN(len(around))], around[r.IntN(len(around))], "map: {ops: [slice: {axis: 1, stop: 9}, reshape: [-1, 9, 3]], workers: WORKERS}",
			fmt.Sprintf("batch: {size: 3, pad: {image: 7}, lengths: [9, 11, 12], bucket: %v}", r.IntN(2) == 0),
			around[r.IntN(len(around))], around[r.IntN(len(around))]}
		for i := range list {
			list[i] = strings.Replace(list[i], "FILE", fmt.Sprint(i, ".cache"), 1)
		}
		checkRepeatable(t, r, sources[r.IntN(len(sources))], strings.Join(list, ", "))
	}
}

// checkRepeatable resumes a pass with several WORKERS, fused and not, and compares the rest with what one worker gives.
func checkRepeatable(t *testing.T, r *rand.Rand, source, stages string) {
	t.Helper()
	secondPass := func(workers string, fuse bool, from int) []seen {
		it := open(t, dataset(t, source, strings.ReplaceAll(stages, "WORKERS", workers), fuse), Options{Start: Position{Pass: 1, Element: from}, Passes: 1})
		defer it.Close()
		return readPass(t, it, all)
	}
	want := secondPass("1", true, 0)
	for _, fuse := range []bool{true, false} {
		from := r.IntN(len(want))
		if got := secondPass("3", fuse, from); !slices.EqualFunc(got, want[from:], seen.equal) {
			t.Fatalf("%s | %s: with fuse %v, from %d, the samples are %v, want %v", source, stages, fuse, from, indices(got), indices(want[from:]))
		}
	}
}

func TestOtherRanksPaddedBatchesAreAtMostMeasured(t *testing.T) {
	for bucket, want := range map[bool][2]int64{false: {2 * 4, 2 * 4}, true: {7 + 2*4, 2 * 4}} {
		d := dataset(t, someSentences, fmt.Sprintf("batch: {size: 2, pad: {x: 0}, lengths: [2, 4], bucket: %v}", bucket), true)
		it := open(t, d, Options{Passes: 2, Keep: func(element int) bool { return element%2 == 0 }})
		readPass(t, it, all)
		readPass(t, it, all)
		s := d.plan.Source.(*sentences)
		if got := [2]int64{s.texts.Load(), s.labels.Load()}; got != want {
			t.Errorf("with bucket %v, two passes read %v texts and labels, want %v", bucket, got, want)
		}
	}
}

func TestPaddingAllocatesNothing(t *testing.T) {
	for _, bucket := range []bool{false, true} {
		stages := fmt.Sprintf("shuffle, repeat, map: {ops: [slice: {stop: 3}], workers: 2}, batch: {size: 2, pad: {x: 0}, lengths: [2, 4], bucket: %v}, "+
			"map: [expr: x * present], prefetch: 2", bucket)
		it := open(t, dataset(t, someSentences, stages, true), Options{})
		readPass(t, it, 200)
		if n := steadyAllocations(t, it); n > 0 {
			t.Errorf("%s: %v allocations a batch", stages, n)
		}
	}
}

func TestSampleThatNoLengthHoldsIsNamed(t *testing.T) {
	for _, options := range []string{"lengths: 3", "lengths: [2, 3]", "lengths: [2, 3], bucket: true"} {
		err := failure(t, dataset(t, someSentences, "batch: {size: 2, pad: {x: 0}, "+options+"}", true))
		wantError(t, err, "sample 4", `field "x"`, "length of 4", "slice: {stop: 3}")
	}
}

func TestMistakesInPadding(t *testing.T) {
	for options, want := range map[string]string{
		"":                                  "pad: {x: 0}, lengths:",
		"lengths: 4":                        "lengths needs pad",
		"bucket: true":                      "bucket needs pad",
		"pad: {x: 0}":                       "pad needs lengths",
		"pad: {xx: 0}, lengths: 4":          `there is no field "xx"`,
		"pad: {x: 0, label: 0}, lengths: 4": "no axis to pad",
		"pad: {x: 0.5}, lengths: 4":         "cannot hold 0.5",
	} {
		d := load(t, spec(someSentences, "batch: {size: 2, "+options+"}", true), nil)
		d.compile(Part{})
		wantFaults(t, d.faults.Errors(), want)
	}
}
