package main

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/pipeline"
)

func TestEverySpecIsValidOnGeneratedData(t *testing.T) {
	for d, count := range map[*dataset]int{isbi: 2, fashion: 256, photos: 2} {
		dir := t.TempDir()
		if err := d.generate(dir, count); err != nil {
			t.Fatal(err)
		}
		if _, err := d.check(dir); err != nil {
			t.Error(err)
		}
		t.Setenv(d.variable, dir)
	}
	for _, w := range workloads {
		t.Run(w.name, func(t *testing.T) {
			if warnings, err := pipeline.Validate(w.spec(), pipeline.Options{}); err != nil || len(warnings) > 0 {
				t.Fatal(err, warnings)
			}
			dataset := "train"
			if w.predicts() {
				dataset = "predict"
			}
			if batches, err := pipeline.Peek(t.Context(), w.spec(), pipeline.Options{}, dataset, 1); len(batches) != 1 {
				t.Errorf("read %d batches, with the error %v", len(batches), err)
			}
			if samples, err := w.samples(); samples < 1 {
				t.Errorf("has %d samples, with the error %v", samples, err)
			}
		})
	}
}

func TestTheQuickStartTakesTheLaunchSettings(t *testing.T) {
	if _, err := pipeline.Compile("../../examples/quickstart.yaml", pipeline.Options{Set: firstStepOverrides}); err != nil {
		t.Error(err)
	}
}

func TestEverySpecIsAWorkloadThatItsPeersHave(t *testing.T) {
	if specs, _ := fs.Glob(files, "specs/*"); len(specs) != len(workloads) {
		t.Errorf("the specs are %v, and the workloads %v", specs, workloads)
	}
	for _, p := range peers {
		script, err := files.ReadFile("peers/" + p.id + "_peer.py")
		if err != nil {
			t.Fatal(err)
		}
		_, list, _ := strings.Cut(strings.ReplaceAll(string(script), "_", "-"), "harness.main(")
		offered := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(", *()\r\n", r) })
		for _, w := range workloads {
			if slices.Contains(offered, w.name) != p.runs(w) {
				t.Errorf("%s offers %v, which is wrong about %s", p.name, offered, w)
			}
		}
	}
}

func TestDataIsGeneratedOnceAndANamedFolderIsChecked(t *testing.T) {
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, t.TempDir())
	}
	made := 0
	d := &dataset{cache: "test", files: []string{"a"}, generate: func(dir string, _ int) error {
		made++
		return os.WriteFile(filepath.Join(dir, "a"), nil, 0o666)
	}}
	b := &bench{options: options{sections: sections, isbi: t.TempDir()}, log: io.Discard}
	for range 2 {
		if dir, err := b.generated(d); err != nil || made != 1 || !exists(filepath.Join(dir, "a")) {
			t.Errorf("got %s and the error %v, after making it %d times", dir, err, made)
		}
	}
	if err := b.findData(t.Context()); err == nil || !strings.Contains(err.Error(), "has no train-volume.tif") {
		t.Errorf("an empty folder gave the error %v", err)
	}
}

func TestEachPassOfALayerCountsTheDirectMultiplications(t *testing.T) {
	for _, k := range (layer{batch: 2, size: 9, in: 3, out: 5, stride: 2, pad: 1}).passes() {
		if want := 2 * 5 * 5 * 9 * 3 * 5; k.multiplications != want || k.gigaflops(2, 0) <= 0 {
			t.Errorf("%s has %d multiplications, want %d and a speed", k.name, k.multiplications, want)
		}
	}
}
