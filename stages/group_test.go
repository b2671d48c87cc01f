package stages

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

func grouped(t *testing.T, source, group string, arrays files) *document {
	t.Helper()
	return load(t, fmt.Sprintf("train: {source: %s}\nvalidation: {}\ngroup: %s", source, group), arrays)
}

// sides gives the samples of a grouped spec that train, and those that are held out.
func (d *document) sides(t *testing.T, part Part) (kept, held []int) {
	t.Helper()
	part.Group = d.Group
	train, validation := d.mustCompile(t, part)
	return indices(firstPass(t, train)), indices(firstPass(t, validation))
}

func wantApart(t *testing.T, kept, held []int, samples int, groupOf func(index int) int) {
	t.Helper()
	if len(kept) == 0 || len(held) == 0 || !slices.Equal(sorted(slices.Concat(kept, held)), upTo(samples)) {
		t.Fatalf("the sides are %v and %v", kept, held)
	}
	for _, h := range held {
		if slices.ContainsFunc(kept, func(k int) bool { return groupOf(k) == groupOf(h) }) {
			t.Fatalf("the group of sample %d is on both sides", h)
		}
	}
}

func TestGroupsStayOnOneSideAndEachIsHeldOutOnce(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 20 {
		count, largest := 4+r.IntN(20), 1+r.IntN(9)
		var subjects, labels []int32
		for subject := range int32(count) {
			for range 1 + r.IntN(largest) {
				subjects, labels = append(subjects, subject), append(labels, subject%2)
			}
		}
		n := len(subjects)
		d := grouped(t, "{arrays: {subject: s.npy, label: l.npy}}", "subject", files{"s": tensor.Of(subjects, n), "l": tensor.Of(labels, n)})
		groupOf := func(index int) int { return int(subjects[index]) }
		check := func(part Part, share float64) []int {
			kept, held := d.sides(t, part)
			wantApart(t, kept, held, n, groupOf)
			if off := float64(len(held)) - share*float64(n); max(off, -off) > float64(largest) {
				t.Errorf("%v holds out %d of %d samples, in groups of up to %d", part, len(held), n, largest)
			}
			return held
		}
		split := 0.01 + 0.98*r.Float64()
		check(Part{Split: split}, split)
		var everHeld []int
		for fold := range 4 {
			everHeld = append(everHeld, check(Part{Folds: 4, Fold: fold}, 0.25)...)
		}
		if !slices.Equal(sorted(everHeld), upTo(n)) {
			t.Errorf("the folds hold out %v", everHeld)
		}
	}
}

func TestGroupedFoldsAreStratified(t *testing.T) {
	// Each name's group is itself, and a quarter of the samples have the label 1.
	for _, source := range []string{"{photos: 40}", "{photos: {count: 40, damaged: [1], skip: true}}"} {
		for fold := range 5 {
			_, held := grouped(t, source, `{pattern: '(.*)\.png'}`, nil).sides(t, Part{Folds: 5, Fold: fold})
			if ones := slices.DeleteFunc(held, func(index int) bool { return index%4 != 3 }); len(ones) != 2 {
				t.Errorf("fold %d has the samples %v of class 1, want 2", fold, ones)
			}
		}
	}
}

func TestGroupsOfNamesOfStreamsAndOfTables(t *testing.T) {
	kept, held := grouped(t, "{photos: 40}", `{pattern: '(.)\.png'}`, nil).sides(t, Part{Split: 0.3})
	wantApart(t, kept, held, 40, func(index int) int { return index % 10 })
	kept, held = grouped(t, "{photos: {count: 40, stream: true}}", "label", nil).sides(t, Part{Split: 0.3})
	wantApart(t, kept, held, 40, func(index int) int { return index % 4 / 3 })

	dir := t.TempDir()
	for file := range 4 {
		rows := "who,x\n" + strings.Repeat("ann,1\nbob,2\ncy,3\n", 2)
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(file, ".csv")), []byte(rows), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	table := fmt.Sprintf("{csv: {path: %q, fields: {x: x, who: {columns: who, classes: auto}}}}", dir)
	kept, held = grouped(t, table, "file", nil).sides(t, Part{Split: 0.25})
	wantApart(t, kept, held, 24, func(index int) int { return index / 6 })
	kept, held = grouped(t, table, "who", nil).sides(t, Part{Folds: 3})
	wantApart(t, kept, held, 24, func(index int) int { return index % 3 })
	kept, held = grouped(t, fmt.Sprintf("{csv: {path: %q, id: who, fields: {x: x}}}", dir), "{pattern: '^(.)'}", nil).sides(t, Part{Folds: 3})
	wantApart(t, kept, held, 24, func(index int) int { return index % 3 })

	d := grouped(t, table, "{pattern: '(.)'}", nil)
	train, _ := d.mustCompile(t, Part{Folds: 3, Group: d.Group})
	wantError(t, train.Measure(t.Context()), "no names to match")
}

func TestGroupsThatCannotWork(t *testing.T) {
	for _, c := range []struct{ source, group, want string }{
		{"{photos: 9}", "lable", `did you mean "label"`},
		{numbers(9), "file", "do not come from separate files"},
		{numbers(9), "{pattern: '(a)'}", "no names to match"},
		{"{photos: 9}", "{pattern: png}", "has no group"},
		{"{photos: 9}", "{pattern: '(png'}", "missing closing )"},
		{"{photos: 9}", "{pattern: '([0-7])'}", `the sample named "8.png"`},
		{"{photos: 9}", "{pattern: '(png)'}", "1, where it needs 3"},
	} {
		d := grouped(t, c.source, c.group, nil)
		d.compile(Part{Folds: 3, Group: d.Group})
		wantFaults(t, d.faults.Errors(), c.want)
	}
	d := grouped(t, "{photos: 9}", "label", nil)
	train, _ := d.mustCompile(t, Part{Folds: 3, Group: d.Group})
	wantError(t, failure(t, train), "train.group", "2, where it needs 3")

	d = grouped(t, "{photos: 9}", "{pattern: '(.*)'}", nil)
	d.mustCompile(t, Part{Folds: 3, Group: d.Group})
	wantFaults(t, d.faults.Warnings(), "a group of its own")
}
