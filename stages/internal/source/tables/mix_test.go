package tables_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

// shards makes gzipped files whose feature n counts the records through all of them. The feature odd is in every other one.
func shards(lengths ...int) sourcetest.Files {
	files, n := sourcetest.Files{}, int64(0)
	for i, length := range lengths {
		var content strings.Builder
		for range length {
			content.WriteString(recordOf(intFeature("n", n), intFeature("odd", slices.Repeat([]int64{1}, int(n%2))...)))
			n++
		}
		files[fmt.Sprint("part", i)] = gzipped(content.String())
	}
	return files
}

// order reads one pass of single samples, and checks that each keeps the index that it has in the files.
func order(t *testing.T, d *stages.Dataset, o stages.Options) (indices []int) {
	t.Helper()
	o.Passes = 1
	it, err := d.Open(t.Context(), o)
	sourcetest.Must(t, err)
	defer it.Close()
	for {
		b, err := it.Next(t.Context())
		if errors.Is(err, io.EOF) {
			return indices
		}
		sourcetest.Must(t, err)
		if n := tensor.View[int64](b.Fields[0].Data)[0]; int(n) != b.Indices[0] {
			t.Fatalf("record %d has the index %d", n, b.Indices[0])
		}
		indices = append(indices, b.Indices[0])
	}
}

func TestShardsMixUnderAShuffle(t *testing.T) {
	d := sourcetest.Dataset(t, tfrecordOf("n: {}"), "shuffle: 2", shards(100, 100, 0, 100, 100))
	first := order(t, d, stages.Options{})
	for _, part := range [][]int{first[:40], first[360:]} {
		var counts [4]int
		for _, index := range part {
			counts[index/100]++
		}
		if slices.Min(counts[:]) < 3 {
			t.Errorf("40 samples come from the shards in the numbers %v", counts)
		}
	}
	shardsOf := func(indices []int) (shards []int) {
		for _, index := range indices {
			shards = append(shards, index/100)
		}
		return shards
	}
	unbuffered := sourcetest.Dataset(t, tfrecordOf("n: {}"), "shuffle: 1", shards(100, 100))
	if slices.Equal(shardsOf(order(t, unbuffered, stages.Options{})), shardsOf(order(t, unbuffered, stages.Options{Start: stages.Position{Pass: 1}}))) {
		t.Error("two passes take the shards in the same order")
	}
	if got := order(t, unbuffered, stages.Options{FilesInOrder: true}); !slices.IsSorted(got) {
		t.Errorf("FilesInOrder gives %v", got)
	}
}

func TestManyShardsGiveEachRecordOnceAndResumeExactly(t *testing.T) {
	beside := shards(slices.Repeat([]int{3, 1}, 20)...)
	sourcetest.WantResumes(t, tfrecordOf("n: {}"), beside, 80)
	sourcetest.WantResumes(t, tfrecordOf("n: {}, odd: {missing: skip}"), beside, 40)
	var orders [][]int
	for _, workers := range []int{1, 4} {
		steps := fmt.Sprintf("{map: {ops: [{delay: 1us}], workers: %d}}, shuffle: 4", workers)
		orders = append(orders, order(t, sourcetest.Dataset(t, tfrecordOf("n: {}, odd: {missing: skip}"), steps, beside), stages.Options{}))
	}
	if !slices.Equal(orders[0], orders[1]) || slices.ContainsFunc(orders[0], func(index int) bool { return index%2 == 0 }) {
		t.Errorf("got the orders %v", orders)
	}
}

func TestMixingNeverChangesWhichSamplesAreTaken(t *testing.T) {
	for _, steps := range []string{"take: 10, shuffle", "{shuffle: {buffer: 1, reshuffle: false}}, take: 10"} {
		got := order(t, sourcetest.Dataset(t, tfrecordOf("n: {}"), steps, shards(10, 10, 10)), stages.Options{})
		if len(got) != 10 || slices.Max(got) != 9 {
			t.Errorf("%s gives %v", steps, got)
		}
	}
	d := sourcetest.Load(t, "train: {source: "+tfrecordOf("n: {}")+", stages: [shuffle]}\nvalidation: {}", shards(10, 10, 10), stages.Part{Split: 0.3})
	both := slices.Concat(order(t, d.Train, stages.Options{}), order(t, d.Validation, stages.Options{}))
	if slices.Sort(both); len(both) != 30 || len(slices.Compact(both)) != 30 {
		t.Errorf("the two sides of a split hold %v", both)
	}
}
