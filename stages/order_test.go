package stages

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestStagesChooseAndGroupSamples(t *testing.T) {
	for _, c := range []struct {
		stages, want string
		length       int
		sizes        []int
	}{
		{"", "[0][1][2][3][4][5][6]", 7, nil},
		{"batch: 3", "[0 1 2][3 4 5][6]", 3, []int{3, 1}},
		{"batch: 9", "[0 1 2 3 4 5 6]", 1, []int{7}},
		{"batch: {size: 3, drop_remainder: true}", "[0 1 2][3 4 5]", 2, []int{3}},
		{"repeat: 2, batch: 5", "[0 1 2 3 4][5 6 0 1 2][3 4 5 6]", 3, []int{5, 4}},
		{"batch: 5, repeat: 2", "[0 1 2 3 4][5 6][0 1 2 3 4][5 6]", 4, []int{5, 2}},
		{"batch: 5, repeat", "[0 1 2 3 4][5 6][0 1 2 3 4][5 6][0 1 2 3 4][5 6][0 1 2 3 4][5 6]", Endless, []int{5, 2}},
		{"repeat, take: 9, batch: 4", "[0 1 2 3][4 5 6 0][1]", 3, []int{4, 1}},
		{"skip: 1, shard: {count: 2, index: 1}, take: 2", "[2][4]", 2, nil},
		{"shard: {count: 3, index: 0}", "[0][3][6]", 3, nil},
		{"batch: 2, skip: 1, take: 2", "[2 3][4 5]", 2, []int{2, 1}},
		{"filter: x != 2 && x < 6, batch: 2", "[0 1][3 4][5]", Unknown, nil},
		{"filter: x > 4, cache, repeat: 2, batch: 3", "[5 6 5][6]", Unknown, nil},
		{"filter: x > 9, repeat", "", Endless, nil},
		{"cache, take: 2, repeat: 2", "[0][1][0][1]", 4, nil},
		{"batch: 4, cache, repeat: 2, map: identity", "[0 1 2 3][4 5 6][0 1 2 3][4 5 6]", 4, []int{4, 3}},
		{"prefetch: 3, batch: 4, prefetch, take: 1", "[0 1 2 3]", 1, []int{4, 3}},
	} {
		for _, fuse := range []bool{true, false} {
			t.Run(fmt.Sprint(c.stages, " fuse ", fuse), func(t *testing.T) {
				d := dataset(t, numbers(7), c.stages, fuse)
				var got strings.Builder
				for _, s := range readPass(t, open(t, d, Options{}), 8) {
					if fmt.Fprint(&got, s.indices); fmt.Sprint(floats(s.fields[0])) != fmt.Sprint(s.indices) {
						t.Errorf("the samples %v hold %v", s.indices, floats(s.fields[0]))
					}
				}
				if got.String() != c.want || d.Len() != c.length || !slices.Equal(d.BatchSizes(), c.sizes) {
					t.Errorf("got %s, length %d, sizes %v; want %s, %d, %v", &got, d.Len(), d.BatchSizes(), c.want, c.length, c.sizes)
				}
			})
		}
	}
}

func TestShuffleGivesEachPassAndRoundAnOrderOfItsOwn(t *testing.T) {
	it := open(t, dataset(t, numbers(50), "shuffle, repeat: 2", true), Options{})
	orders := map[string]bool{fmt.Sprint(upTo(50)): true}
	for range 3 {
		for round := range slices.Chunk(indices(readPass(t, it, all)), 50) {
			if orders[fmt.Sprint(round)] = true; !slices.Equal(sorted(round), upTo(50)) {
				t.Fatalf("%v is not a permutation", round)
			}
		}
	}
	if len(orders) != 7 {
		t.Errorf("6 rounds and the source have %d orders", len(orders))
	}
}

func TestShuffleIsUniform(t *testing.T) {
	counts := map[string]int{}
	for _, s := range firstPass(t, dataset(t, numbers(3), "shuffle, batch: 3, repeat: 1200", true)) {
		counts[fmt.Sprint(s.indices)]++
	}
	for order, n := range counts {
		if n < 150 || n > 250 {
			t.Errorf("%s came %d times in 1200", order, n)
		}
	}
}

func TestShuffleDrawsOnlyFromItsBuffer(t *testing.T) {
	got := indices(firstPass(t, dataset(t, numbers(200), "shuffle: 5", true)))
	for position, index := range got {
		if index >= position+5 {
			t.Fatalf("sample %d came at position %d", index, position)
		}
	}
	if slices.IsSorted(got) || !slices.Equal(sorted(got), upTo(200)) {
		t.Errorf("got %v", got)
	}
}

func TestFixedShuffleSplitsASourceWithoutOverlap(t *testing.T) {
	train, validation := load(t, fmt.Sprintf(`
train: {source: %[1]s, stages: [shuffle: {reshuffle: false}, take: 15]}
validation: {source: %[1]s, stages: [shuffle: {reshuffle: false}, skip: 15]}`, numbers(20)), nil).mustCompile(t, Part{})
	later := readPass(t, open(t, train, Options{Start: Position{Pass: 3}}), all)
	if got := indices(append(later, firstPass(t, validation)...)); slices.IsSorted(got) || !slices.Equal(sorted(got), upTo(20)) {
		t.Errorf("training and validation have %v", got)
	}
}

// randomStages writes a legal list of stages for the source photos, with WORKERS and BUFFER left to fill in.
func randomStages(r *rand.Rand) string {
	anywhere := []string{
		"shuffle", "shuffle: 4", "repeat: 2", "take: 17", "shard: {count: 2, index: 0}", "cache", "prefetch: BUFFER",
		"map: {ops: [random_flip, random_brightness: 0.3], workers: WORKERS}",
		"map: {ops: [random_zoom: 0.2, rescale: 1/2], workers: WORKERS}",
	}
	unbatched := append([]string{"filter: label == 0", "filter: mean(image) > 20", "skip: 1"}, anywhere...)
	var stages []string
	for range r.IntN(4) {
		stages = append(stages, unbatched[r.IntN(len(unbatched))])
	}
	stages = append(stages, []string{
		"map: random_rot90",
		"map: {ops: [random_crop: {size: 7, padding: 1}], workers: WORKERS}, batch: 3",
		"map_and_batch: {ops: [resize: 6], size: 4, workers: WORKERS}",
	}[r.IntN(3)])
	for range r.IntN(3) {
		stages = append(stages, anywhere[r.IntN(len(anywhere))])
	}
	return strings.Join(append(stages, []string{"prefetch_to_device: BUFFER", "take: 99"}[r.IntN(2)]), ", ")
}

func TestBatchesDependOnNeitherWorkersNorBuffersNorFusingNorResuming(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	sources := []string{"{photos: 23}", "{photos: {count: 23, stream: true}}", "{photos: {count: 23, damaged: [0, 9], skip: true}}"}
	for range 90 {
		source, stages := sources[r.IntN(len(sources))], randomStages(r)
		variant := func(workers, buffer string, fuse bool) *Dataset {
			return dataset(t, source, strings.NewReplacer("WORKERS", workers, "BUFFER", buffer).Replace(stages), fuse)
		}
		passes := func(d *Dataset, from Position) [][]seen {
			it := open(t, d, Options{Start: from, Passes: 2})
			defer it.Close()
			return [][]seen{readPass(t, it, all), readPass(t, it, all)}
		}
		want := passes(variant("1", "1", true), Position{})
		check := func(how string, got, want []seen) {
			if !slices.EqualFunc(got, want, seen.equal) {
				t.Fatalf("%s | %s: %s gives other batches: samples %v, want %v", source, stages, how, indices(got), indices(want))
			}
		}
		for _, fuse := range []bool{true, false} {
			check(fmt.Sprint("fuse ", fuse), slices.Concat(passes(variant("3", "auto", fuse), Position{})...), slices.Concat(want...))
			from := Position{Pass: 1, Element: r.IntN(len(want[1]) + 1)}
			check(fmt.Sprint("resuming at ", from), passes(variant("auto", "4", fuse), from)[0], want[1][from.Element:])
		}
	}
}

func TestCopiesOfAnImageAreAllAugmentedDifferently(t *testing.T) {
	const copies = "{generate: {count: 64, fields: {image: {shape: [4, 4], fill: ones}}}}"
	var first []seen
	for _, workers := range []int{1, 3, 8} {
		it := open(t, dataset(t, copies, fmt.Sprintf("map: {ops: [random_brightness: 0.5], workers: %d}, prefetch", workers), true), Options{})
		got := append(readPass(t, it, all), readPass(t, it, all)...)
		if first == nil {
			first = got
		}
		distinct := map[string]bool{}
		for _, s := range got {
			distinct[string(s.fields[0].Data)] = true
		}
		if len(distinct) != 128 || !slices.EqualFunc(got, first, seen.equal) {
			t.Errorf("%d workers give %d augmentations, or others than one worker", workers, len(distinct))
		}
	}
}

func TestDrawsFollowTheSampleAndNotItsPosition(t *testing.T) {
	const ops = "map: [random_brightness: 0.5]"
	plain := firstPass(t, dataset(t, numbers(9), ops, true))
	for _, s := range firstPass(t, dataset(t, numbers(9), "shuffle, cache, skip: 0, map: identity, "+ops, true)) {
		if !s.equal(plain[s.indices[0]]) {
			t.Errorf("sample %v is augmented differently after a shuffle", s.indices)
		}
	}
}

func TestOnlyWhatIsNeededIsRead(t *testing.T) {
	for stages, want := range map[string]int{
		"shuffle, skip: 0, take: 3":           3 * 2,
		"filter: label == 1":                  5 * 2,
		"filter: mean(image) < 0":             20,
		"cache, shuffle, repeat: 3, prefetch": 20,
		"cache, take: 4":                      4,
	} {
		d := dataset(t, "{photos: 20}", stages, true)
		firstPass(t, d)
		firstPass(t, d)
		if reads(d) != want {
			t.Errorf("%s: two runs read %d images, want %d", stages, reads(d), want)
		}
	}
}

func TestSourceIsToldWhichPixelsACropKeeps(t *testing.T) {
	for ops, want := range map[string]int64{"delay: 0s, random_crop: [2, 3], random_flip": 6, "random_flip, crop_or_pad: 2": 8 * 9} {
		d := dataset(t, "{photos: 1}", "map: ["+ops+"]", true)
		if firstPass(t, d); d.plan.Source.(*photos).pixels.Load() != want {
			t.Errorf("%s: %d pixels were read, want %d", ops, d.plan.Source.(*photos).pixels.Load(), want)
		}
	}
}

func TestUnreadableSamplesAreDroppedAtTheSamePointWithoutFusing(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	choices := []string{
		"prefetch: 2", "prefetch", "prefetch: 3", "take: 9", "skip: 1", "shard: {count: 2, index: 1}", "shuffle", "shuffle: 3",
		"repeat: 2", "map: identity", "filter: label >= 0", "cache",
	}
	for range 300 {
		source := fmt.Sprintf("{photos: {count: 40, damaged: [0, 3, %d], skip: true, stream: %v}}", r.IntN(40), r.IntN(2) == 0)
		stages := make([]string, 2+r.IntN(3))
		for i := range stages {
			stages[i] = choices[r.IntN(len(choices))]
		}
		list := strings.Join(stages, ", ")
		fused, unfused := firstPass(t, dataset(t, source, list, true)), firstPass(t, dataset(t, source, list, false))
		if !slices.EqualFunc(fused, unfused, seen.equal) {
			t.Fatalf("%s | %s: without fusing the samples are %v, want %v", source, list, indices(unfused), indices(fused))
		}
	}
}
