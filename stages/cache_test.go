package stages

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pipe/pipe/internal/tensor"
)

func TestCacheFileGivesWhatACacheInMemoryGives(t *testing.T) {
	for _, stages := range []string{
		"map: random_rot90, CACHE, shuffle, map: [random_brightness: 0.1]",
		"repeat: 2, map: [resize: 5], batch: 4, CACHE, shuffle, map: [random_flip, normalize], prefetch",
		"filter: label > 9, CACHE",
	} {
		passes := func(cache string) []seen {
			it := open(t, dataset(t, "{photos: 41}", strings.Replace(stages, "CACHE", cache, 1), true), Options{})
			return append(readPass(t, it, all), readPass(t, it, all)...)
		}
		file := fmt.Sprintf("cache: %q", filepath.Join(t.TempDir(), "new", "cache"))
		want, written, reused := passes("cache"), passes(file), passes(file)
		if !slices.EqualFunc(written, want, seen.equal) || !slices.EqualFunc(reused, want, seen.equal) {
			t.Errorf("%s: the file gives other elements", stages)
		}
	}
}

func TestCacheFileIsRebuiltOnlyWhenWhatItHoldsChanges(t *testing.T) {
	cache := fmt.Sprintf("cache: %q", filepath.Join(t.TempDir(), "cache"))
	for _, c := range []struct {
		source, stages string
		rebuilt        bool
	}{
		{"{photos: 4}", "map: [expr: image + 1], " + cache, true},
		{"{photos: {count: 4}}", "map: {ops: [expr: {value: image + 1}], workers: 3}, prefetch, " + cache + ", take: 1", false},
		{"{photos: 4}", "map: [expr: image + 2], " + cache, true},
		{"{photos: 5}", "map: [expr: image + 2], " + cache, true},
		{"{photos: 5}", "map: [crop_or_pad: {size: 9, fill: {image: 1}}], " + cache, true},
		{"{photos: 5}", "map: [crop_or_pad: {size: 9, fill: {image: 2}}], " + cache, true},
		{"{photos: 5}", "map_and_batch: {ops: [resize: 2], size: 2}, " + cache, true},
		{"{photos: 5}", "map_and_batch: {ops: [resize: 2], size: 3}, " + cache, true},
	} {
		d := dataset(t, c.source, c.stages, true)
		if firstPass(t, d); (reads(d) > 0) != c.rebuilt {
			t.Errorf("%s | %s: %d samples were read", c.source, c.stages, reads(d))
		}
	}
}

func TestCacheFileFollowsItsSourcesFiles(t *testing.T) {
	d := load(t, spec("{arrays: {x: x.npy}}", "cache: x.cache", true), files{"x": tensor.Of([]uint8{1}, 1)})
	train, _ := d.mustCompile(t, Part{})
	firstPass(t, train)
	path := train.info.Paths[0]
	rewrite(t, path, func(data []byte) { data[len(data)-1] = 2 })
	if err := os.Chtimes(path, time.Time{}, time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	if train, _ = d.mustCompile(t, Part{}); firstPass(t, train)[0].fields[0].Data[0] != 2 {
		t.Error("the cache is stale")
	}

	rewrite(t, train.cacheFiles[0], func(data []byte) { data[48]++ })
	train, _ = d.mustCompile(t, Part{})
	wantError(t, failure(t, train), "x.cache is damaged")
}

func TestFingerprintCoversEveryFileThatAPathStandsFor(t *testing.T) {
	root := t.TempDir()
	file, cache := filepath.Join(root, "a", "b", "1.JPG"), filepath.Join(root, "cache.jpg")
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{file, cache} {
		if err := os.WriteFile(path, nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for _, location := range []string{file, root, filepath.Join(root, "**", "*.jpg")} {
		var got strings.Builder
		if writeFiles(t.Context(), &got, location, []string{cache}); !strings.HasPrefix(got.String(), file+" ") || strings.Count(got.String(), "\n") != 1 {
			t.Errorf("%s gives %q", location, &got)
		}
	}
}

func rewrite(t *testing.T, path string, change func([]byte)) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	change(data)
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestCacheNeverReplacesAnotherFile(t *testing.T) {
	d := load(t, spec(smallShapes, "cache: spec.yaml, cache: ., cache: a, cache: a", true), nil)
	d.compile(Part{})
	wantFaults(t, d.faults.Errors(), "is not a cache", "is not a file", "a file of its own")
}

func TestCacheThatCannotBeFinishedLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	wantError(t, failure(t, dataset(t, "{photos: {count: 99, damaged: [70]}}", fmt.Sprintf("cache: %q", filepath.Join(dir, "c")), true)), "70.png")
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
