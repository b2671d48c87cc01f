package stages

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

// part is one whose field holds first, first + 1 and so on.
func part(field string, first, n int, stages ...string) string {
	stages = slices.Insert(stages, 0, fmt.Sprintf("map: [rescale: {scale: 1, offset: %d}]", first))
	return fmt.Sprintf("{source: {generate: {count: %d, fields: {%s: {fill: index}}}}, stages: [%s]}", n, field, strings.Join(stages, ", "))
}

func combined(kind, options string, parts ...string) string {
	return fmt.Sprintf("{%s: {of: [%s], %s}}", kind, strings.Join(parts, ", "), options)
}

// show prints the values of each element's fields.
func show(pass []seen) string {
	var text strings.Builder
	for _, s := range pass {
		for _, f := range s.fields {
			fmt.Fprint(&text, floats(f))
		}
		text.WriteString(" ")
	}
	return strings.TrimSpace(text.String())
}

func values(pass []seen, field int) (all []int) {
	for _, s := range pass {
		for _, v := range floats(s.fields[field]) {
			all = append(all, int(v))
		}
	}
	return all
}

func TestCombinedSourcesAndTheStagesThatMakeSamples(t *testing.T) {
	for _, c := range []struct {
		source, stages, want string
		length               int
	}{
		{combined("concat", "", part("x", 0, 2), part("x", 10, 4, "skip: 1", "take: 2")), "batch: 3", "[0 1 11] [12]", 2},
		{combined("concat", "", part("x", 0, 3, "filter: x != 1", "repeat: 2"), part("x", 10, 1)), "batch: 9", "[0 2 0 2 10]", Unknown},
		{combined("zip", "", part("x", 0, 3), part("y", 10, 6, "shard: {count: 2, index: 1}")), "skip: 1", "[1][13] [2][15]", 2},
		{combined("zip", "", part("x", 0, 4, "window: 2"), part("y", 0, 5, "skip: 2")), "", "[0 1][2] [1 2][3] [2 3][4]", 3},
		{combined("mix", "weights: [0, 1], count: 5", part("x", 0, 9), part("x", 10, 2)), "batch: 5", "[10 11 10 11 10]", 1},
		{combined("concat", "", "{source: "+combined("zip", "", part("x", 0, 1), part("y", 5, 1))+"}", "{source: "+combined("zip", "", part("y", 7, 1), part("x", 8, 1))+"}"), "", "[0][5] [8][7]", 2},
		{numbers(7), "window: {size: 3, shift: 2}", "[0 1 2] [2 3 4] [4 5 6]", 3},
		{numbers(8), "window: {size: 2, shift: 5}", "[0 1] [5 6]", 2},
		{numbers(5), "filter: x != 2, window: 3, cache, repeat: 2", "[0 1 3] [1 3 4] [0 1 3] [1 3 4]", Unknown},
		{numbers(4), "window: 3, unbatch, skip: 1, batch: 4", "[1 2 1 2] [3]", 2},
		{numbers(5), "batch: 2, map: [rescale: 2], unbatch, batch: 3", "[0 2 4] [6 8]", Unknown},
		{numbers(5), "batch: {size: 2, drop_remainder: true}, unbatch, repeat: 2, batch: 3", "[0 1 2] [3 0 1] [2 3]", 3},
	} {
		for _, fuse := range []bool{true, false} {
			d := dataset(t, c.source, c.stages, fuse)
			if got := show(firstPass(t, d)); got != c.want || d.Len() != c.length {
				t.Errorf("%s | %s: got %s of length %d, want %s of length %d", c.source, c.stages, got, d.Len(), c.want, c.length)
			}
		}
	}
}

func TestUnbatchSplitsSamplesOfAnyLength(t *testing.T) {
	rows := firstPass(t, dataset(t, "{photos: 6}", "map: [expr: {field: label, value: 'image[:, 0, 0]'}], unbatch", true))
	next := 0
	for _, photo := range firstPass(t, dataset(t, "{photos: 6}", "", true)) {
		for row := range photo.fields[0].Shape[0] {
			if !sameTensor(rows[next].fields[0], photo.fields[0].Row(row)) {
				t.Fatalf("sample %d is not row %d of photo %v", next, row, photo.indices)
			}
			next++
		}
	}
	if next != len(rows) {
		t.Errorf("got %d rows, want %d", len(rows), next)
	}
}

// wantShare allows four standard deviations.
func wantShare(t *testing.T, what string, count, of int, want float64) {
	t.Helper()
	if got := float64(count) / float64(of); math.Abs(got-want) > 4*math.Sqrt(want*(1-want)/float64(of)) {
		t.Errorf("%s has a share of %.4f in %d, want %.4f", what, got, of, want)
	}
}

func TestMixDrawsByWeightAndTakesEachPartInOrder(t *testing.T) {
	it := open(t, dataset(t, combined("mix", "weights: [6, 3, 1], count: 4000", part("x", 0, 7), part("x", 100, 50), part("x", 200, 3)), "", true), Options{})
	first, second := values(readPass(t, it, all), 0), values(readPass(t, it, all), 0)
	lengths, counts := []int{7, 50, 3}, make([]int, 3)
	for _, v := range first {
		if v%100 != counts[v/100]%lengths[v/100] {
			t.Fatalf("draw %d of part %d is its sample %d", counts[v/100], v/100, v%100)
		}
		counts[v/100]++
	}
	for i, want := range []float64{0.6, 0.3, 0.1} {
		wantShare(t, fmt.Sprint("part ", i), counts[i], 4000, want)
	}
	if len(second) != 4000 || slices.Equal(first, second) {
		t.Errorf("the second pass has %d samples, or the same draws", len(second))
	}
	if n := len(firstPass(t, dataset(t, combined("mix", "", part("x", 0, 9, "filter: x > 3"), part("x", 0, 2)), "", true))); n != 7 {
		t.Errorf("parts of 5 and 2 give %d samples", n)
	}
}

func TestBalanceMakesClassesAndTheirSamplesEquallyLikely(t *testing.T) {
	d := dataset(t, "{photos: 8}", "balance: {count: 3000}", true)
	counts := map[int]int{}
	for _, index := range indices(firstPass(t, d)) {
		counts[index]++
	}
	for index := range 8 {
		wantShare(t, fmt.Sprint("sample ", index), counts[index], 3000, []float64{0.5 / 6, 0.5 / 2}[index%4/3])
	}
	if reads(d) != 3000 {
		t.Errorf("it read %d images", reads(d))
	}
}

func TestEachCopyOfASampleGetsDrawsOfItsOwn(t *testing.T) {
	const source, noise = "{generate: {count: 2, fields: {x: {shape: [4, 4]}, label: {dtype: int32, fill: index}}}}", "map: [random_noise: 0.1]"
	for _, c := range [][2]string{
		{source, noise + ", balance: {count: 30}"},
		{source, "balance: {count: 30}, " + noise},
		{source, "patches: {size: 4, count: 15}, " + noise},
		{combined("mix", "count: 30", "{source: "+source+", stages: ["+noise+"]}"), ""},
		{combined("mix", "count: 30", "{source: "+source+", stages: [cache]}"), noise},
		{combined("zip", "", "{source: "+source+", stages: ["+noise+"]}"), "balance: {count: 30}"},
	} {
		distinct := map[string]bool{}
		for _, s := range firstPass(t, dataset(t, c[0], c[1], true)) {
			distinct[string(s.fields[0].Data)] = true
		}
		if len(distinct) != 30 {
			t.Errorf("%v: 30 samples have %d values", c, len(distinct))
		}
	}
}

func TestPatchesAreCropsOfWhichAShareIsCentredOnTheForeground(t *testing.T) {
	const side, size = 40, 5
	image, mask := tensor.New(tensor.Float32, 1, side, side, 1), tensor.New(tensor.Uint8, 1, side, side, 1)
	for i := range side * side {
		image.Float32s()[i] = float32(i + 1)
	}
	spots := []int{0, 17*side + 30}
	mask.Data[spots[0]], mask.Data[spots[1]] = 1, 2
	d, _ := load(t, spec("{arrays: {image: i.npy, mask: m.npy}}", "patches: {size: 5, count: 2000, foreground: 0.4}", true), files{"i": image, "m": mask}).mustCompile(t, Part{})
	centres := map[int]int{}
	for _, s := range firstPass(t, d) {
		got := floats(s.fields[0])
		centre := int(got[size*size/2]) - 1
		centres[centre]++
		for i, v := range got {
			want, wantMask := float32(0), byte(0)
			if y, x := centre/side+i/size-size/2, centre%side+i%size-size/2; min(y, x) >= 0 && max(y, x) < side {
				want, wantMask = image.Float32s()[y*side+x], mask.Data[y*side+x]
			}
			if v != want || s.fields[1].Data[i] != wantMask {
				t.Fatalf("the patch around %d is %v, with the mask %v", centre, got, s.fields[1].Data)
			}
		}
	}
	wantShare(t, "the corner", centres[spots[0]], 2000, 0.2)
	wantShare(t, "the spot", centres[spots[1]], 2000, 0.2)
	if len(centres) < 700 {
		t.Errorf("the others lie in only %d places", len(centres))
	}
}

func TestPatchesDecodeEachImageOnceAndOnlyForTheirOwnRank(t *testing.T) {
	d := dataset(t, "{photos: 6}", "patches: {size: 10, count: 4}, batch: 8, prefetch", true)
	if firstPass(t, d); reads(d) != 6 {
		t.Errorf("24 patches took %d reads", reads(d))
	}
	readPass(t, open(t, d, Options{Passes: 1, Keep: func(element int) bool { return element == 1 }}), all)
	if reads(d) != 6+2 || d.SampleName(9) != "2.png#1" {
		t.Errorf("one batch took %d reads, and sample 9 is %s", reads(d)-6, d.SampleName(9))
	}
}

func TestCombinedBatchesDependOnNeitherWorkersNorFusingNorResuming(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	oneOf := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	stages := func(most int) (list string) {
		for range r.IntN(most + 1) {
			list += oneOf("shuffle", "shuffle: 3", "repeat: 2", "take: 17", "skip: 1", "cache", "filter: label == 0 || mean(image) > 20", "balance: {count: 13}",
				"patches: {size: 9, count: 2}", "map: {ops: [random_flip, random_brightness: 0.3], workers: WORKERS}") + ", "
		}
		return list
	}
	photos := func() string {
		return fmt.Sprintf("{source: %s, stages: [%s]}", oneOf("{photos: 11}", "{photos: {count: 9, stream: true}}", "{photos: {count: 12, damaged: [0, 5], skip: true}}"), stages(2))
	}
	for range 150 {
		source := oneOf("{photos: 14}", combined("concat", "", photos(), photos()), combined("mix", oneOf("", "count: 21"), photos(), photos()),
			combined("zip", "", "{source: {photos: {count: 12, damaged: [3], skip: true}}, stages: [map: [random_flip]]}", part("y", 0, 12)))
		list := stages(2) + "map: {ops: [crop_or_pad: 8], workers: WORKERS}, " + oneOf("", "window: 2, ", "window: {size: 3, shift: 2}, shuffle, unbatch, ") + "batch: 3, prefetch"
		passes := func(workers string, fuse bool, from Position) [][]seen {
			it := open(t, dataset(t, strings.ReplaceAll(source, "WORKERS", workers), strings.ReplaceAll(list, "WORKERS", workers), fuse), Options{Start: from, Passes: 2})
			defer it.Close()
			return [][]seen{readPass(t, it, all), readPass(t, it, all)}
		}
		want := passes("1", true, Position{})
		check := func(how string, got, want []seen) {
			if !slices.EqualFunc(got, want, seen.equal) {
				t.Fatalf("%s | %s: %s gives other batches: samples %v, want %v", source, list, how, indices(got), indices(want))
			}
		}
		for _, fuse := range []bool{true, false} {
			check(fmt.Sprint("fuse ", fuse), slices.Concat(passes("3", fuse, Position{})...), slices.Concat(want...))
			from := Position{Pass: 1, Element: r.IntN(len(want[1]) + 1)}
			check(fmt.Sprint("resuming at ", from), passes("auto", fuse, from)[0], want[1][from.Element:])
		}
	}
}

func TestCombiningAllocatesNothing(t *testing.T) {
	const shapes = "{source: {shapes: {count: 40, size: 24}}, stages: [shuffle, map: [random_flip]]}"
	for _, c := range [][2]string{
		{combined("mix", "", shapes, shapes), "repeat, batch: 8, prefetch: 2"},
		{combined("concat", "", shapes, shapes), "patches: {size: 8, count: 4}, balance, repeat, batch: 8"},
		{combined("zip", "", part("x", 0, 99), part("y", 0, 99)), "window: 5, unbatch, repeat, batch: 8, prefetch: 2"},
	} {
		it := open(t, dataset(t, c[0], c[1], true), Options{})
		readPass(t, it, 200)
		if n := steadyAllocations(t, it); n > 0 {
			t.Errorf("%v: %v allocations a batch", c, n)
		}
	}
}

func TestASplitOfCombinedSourcesKeepsAllCopiesOnOneSide(t *testing.T) {
	a, b := part("x", 0, 40), part("x", 100, 10, "repeat: 3")
	for source, wantHeld := range map[string]int{
		combined("concat", "", a, b):                                   10,
		combined("mix", "count: 999", a, part("x", 100, 10, "repeat")): 10,
		combined("zip", "", a, part("y", 0, 40)):                       8,
	} {
		train, validation := load(t, "train: {source: "+source+"}\nvalidation: {}", nil).mustCompile(t, Part{Split: 0.2})
		trained, held := slices.Compact(sorted(values(firstPass(t, train), 0))), sorted(values(firstPass(t, validation), 0))
		both := slices.Compact(sorted(slices.Concat(trained, held)))
		if len(held) != wantHeld || len(both) != 5*wantHeld || len(trained) != 4*wantHeld {
			t.Errorf("%s: trains on %v, and holds out %v", source, trained, held)
		}
	}
}

func TestAGroupThatLiesInTwoPartsStaysTogether(t *testing.T) {
	const twenty = "{source: {generate: {count: 20, fields: {x: {fill: index}}}}}"
	doc := load(t, "train: {source: "+combined("concat", "", twenty, twenty)+"}\nvalidation: {}\ngroup: x", nil)
	_, validation := doc.mustCompile(t, Part{Split: 0.25, Group: doc.Group})
	if held := values(firstPass(t, validation), 0); len(held) != 10 || !slices.Equal(held[:5], held[5:]) {
		t.Errorf("it holds out %v", held)
	}
}

func csvPart(t *testing.T, text, options string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "table.csv")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("{source: {csv: {path: %q, %s}}}", path, options)
}

func TestPartsNumberTheirClassesAlike(t *testing.T) {
	const auto = "fields: {label: {columns: kind, classes: auto}}"
	first := csvPart(t, "kind\ncat\ndog\nhen\n", auto)
	if got := show(firstPass(t, dataset(t, combined("concat", "", first, csvPart(t, "kind\nhen\n", auto)), "batch: 4", true))); got != "[0 1 2 2]" {
		t.Errorf("got %s", got)
	}
	d := dataset(t, combined("concat", "", first, csvPart(t, "kind\nhen\n", "fields: {label: {columns: kind, classes: [hen]}}")), "", true)
	wantError(t, d.Measure(t.Context()), `class 0 of field "label" is "hen" in part 1, but "cat"`)
}

func TestZipSkipsWholePairsAndReportsThem(t *testing.T) {
	gaps := csvPart(t, "a,b\n0,0\n,1\n2,2\n3,3\n4,4\n", "fields: {y: {columns: a, missing: skip}}")
	d := dataset(t, combined("zip", "", "{source: {photos: {count: 5, damaged: [3], skip: true}}}", gaps), "", true)
	skips, err := d.Skips(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	pass := readPass(t, open(t, d, Options{Passes: 1, OnSkip: skips.Note}), all)
	if want := []int{0, 2, 4}; !slices.Equal(indices(pass), want) || !slices.Equal(values(pass, 2), want) {
		t.Errorf("the photos %v have the rows %v", indices(pass), values(pass, 2))
	}
	if got := skips.Between(-1, -1); !slices.Equal(got, []int{1, 3}) {
		t.Errorf("it reports %v as skipped", got)
	}
	wantError(t, failure(t, dataset(t, combined("zip", "", part("x", 0, 9, "filter: x > 0"), gaps), "", true)), "part 1 ends after 5 samples")
}

func TestMistakesInCombining(t *testing.T) {
	x := part("x", 0, 4)
	for _, c := range [][3]string{
		{combined("concat", ""), "", "needs some parts"},
		{combined("concat", "", x, part("y", 0, 4)), "", "part 1 has the fields y, but part 0 has x"},
		{combined("concat", "", x, part("x", 0, 4, "map: [cast: int32]")), "", "scale or cast it alike"},
		{combined("concat", "", part("x", 0, 4, "repeat"), x), "", "the next would never start"},
		{combined("concat", "", part("x", 0, 4, "batch: 2")), "", "move batch to the dataset's own stages"},
		{combined("concat", "", part("x", 0, 4, "window: 2"), part("x", 0, 4, "window: 3")), "batch: 2", "differs between samples"},
		{combined("zip", "", x, x), "", `has a field "x", and so has an earlier one`},
		{combined("zip", "", x, part("y", 0, 5)), "", "part 1 has 5 samples, but an earlier one has 4"},
		{combined("mix", "weights: [1]", x, x), "", "give one for each"},
		{combined("mix", "weights: [0]", x), "", "all the weights are 0"},
		{numbers(4), "window: 5", "leaves nothing"},
		{numbers(4), "batch: 2, window: 2", "move it before batch"},
		{numbers(4), "unbatch", `"x" is a single number`},
		{numbers(4), "balance", `no field "label"`},
		{numbers(4), "patches: 2", "add a reshape"},
		{smallShapes, "repeat, balance", "put balance before repeat"},
		{smallShapes, "balance: image", "one class number for each sample"},
		{smallShapes, "patches: {size: [1, 2, 3]}", "needs 2 numbers or one"},
		{"{photos: 3}", "patches: {size: 2, foreground: 0.5}", "needs a field named mask"},
	} {
		t.Run(c[2], func(t *testing.T) {
			d := load(t, spec(c[0], c[1], true), nil)
			if train, _ := d.compile(Part{}); train != nil {
				t.Error("it compiled")
			}
			wantFaults(t, d.faults.Errors(), c[2])
		})
	}
}

func TestWarningsAboutCombining(t *testing.T) {
	for _, c := range []struct {
		source, stages string
		part           Part
		want           []string
	}{
		{combined("zip", "", part("x", 0, 4, "shuffle"), part("y", 0, 4)), "", Part{}, []string{"pairs its samples with any"}},
		{combined("mix", "", part("x", 0, 900), part("x", 0, 100)), "", Part{}, []string{"the first 500 of the 900 samples of part 0"}},
		{combined("mix", "", part("x", 0, 900, "shuffle"), part("x", 0, 100)), "", Part{}, nil},
		{combined("mix", "", part("x", 0, 9)), "cache", Part{}, []string{"mix comes before cache"}},
		{numbers(9), "shuffle, window: 2", Part{}, []string{"move window before shuffle"}},
		{numbers(9), "window: 2", Part{Split: 0.2}, []string{"the windows have gaps"}},
	} {
		d := load(t, spec(c.source, c.stages, true), nil)
		d.mustCompile(t, c.part)
		wantFaults(t, d.faults.Warnings(), c.want...)
	}
}
