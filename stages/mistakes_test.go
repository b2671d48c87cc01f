package stages

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
)

func TestWarnsOfOpsInTheirDataset(t *testing.T) {
	const source = "{generate: {count: 8, fields: {x: {shape: [2, 3], fill: normal}, label: {dtype: int32, fill: {integers: {low: 1, high: 4}}}}}}"
	for stages, want := range map[string]string{
		`batch: 4, map: [{expr: "x - mean(x)"}]`:                          "reduction_after_batch",
		`batch: 4, map: [{expr: "x / max(abs(x), -1, 0)"}]`:               "reduction_after_batch",
		`batch: 4, map: [{expr: "softmax(x) - mean(sum(x, -1), -1)"}]`:    "",
		`map_and_batch: {size: 4, ops: [{expr: "x - mean(x)"}]}`:          "",
		`map: [{one_hot: {field: label, classes: 3}}]`:                    "outside_classes",
		`map: [{one_hot: {field: label, classes: 4}}]`:                    "",
		`filter: label < 3, map: [{one_hot: {field: label, classes: 3}}]`: "",
	} {
		d := load(t, spec(source, stages, true), nil)
		d.mustCompile(t, Part{})
		var names []string
		for _, w := range d.faults.Warnings() {
			names = append(names, w.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s warns %v, want %q", stages, d.faults.Warnings(), want)
		}
	}
}

func TestWarnsOfARemainderThatNoScoreCovers(t *testing.T) {
	for size, want := range map[int][]string{4: {"the last 2 of the 10 samples of data.validation"}, 5: nil} {
		dataset := fmt.Sprintf("{source: %s, stages: [batch: {size: %d, drop_remainder: true}]}", smallShapes, size)
		d := load(t, "train: "+dataset+"\nvalidation: "+dataset, nil)
		d.mustCompile(t, Part{})
		wantFaults(t, d.faults.Warnings(), want...)
	}
}

// failingSource cannot open the file of its second sample.
type failingSource struct {
	Errno int `spec:"errno" doc:"The error."`
}

func (failingSource) Describe() ([]SampleField, int, error) {
	return []SampleField{{Name: "x", Type: Type{DType: Uint8, Shape: tensor.Shape{}}}}, 3, nil
}

func (s failingSource) Read(index int, _ []Tensor) error {
	if index == 1 {
		return &fs.PathError{Op: "open", Path: "1.png", Err: syscall.Errno(s.Errno)}
	}
	return nil
}

func TestErrorOfTheMachineIsNeverSkipped(t *testing.T) {
	for errno, skipped := range map[syscall.Errno]bool{syscall.EMFILE: false, syscall.ENOMEM: false, syscall.ESTALE: false, syscall.EIO: false, syscall.ENOENT: true, syscall.EACCES: true} {
		var d document
		path := filepath.Join(t.TempDir(), "spec.yaml")
		if err := os.WriteFile(path, []byte(spec(fmt.Sprintf("{failing: {errno: %d, on_error: skip}}", errno), "batch: 3", true)), 0o644); err != nil {
			t.Fatal(err)
		}
		schema.Load(path, &d, append(Catalog(), NewSource[failingSource]("failing", "Fails.")), nil, &d.faults)
		train, _ := d.mustCompile(t, Part{})
		if b, err := open(t, train, Options{}).Next(t.Context()); skipped && (err != nil || b.Size != 2) || !skipped && !errors.Is(err, errno) {
			t.Errorf("%v: got the error %v", errno, err)
		}
	}
}
