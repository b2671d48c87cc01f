// Package sourcetest tests a source the way a user meets it: from the text of a spec, with files beside it.
package sourcetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Files are what a spec finds beside it.
type Files map[string]string

// Datasets is a loaded spec. Its datasets are nil after a fault.
type Datasets struct {
	TrainSpec      stages.Spec  `spec:"train"`
	ValidationSpec *stages.Spec `spec:"validation"`

	Train, Validation *stages.Dataset
	Resolved          *schema.Document
	Faults            schema.Faults
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WriteSpec writes a spec and its files into a temporary folder.
func WriteSpec(t testing.TB, spec string, beside Files) (path string) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range beside {
		Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	path = filepath.Join(dir, "spec.yaml")
	Must(t, os.WriteFile(path, []byte(spec), 0o644))
	return path
}

// Compile loads a spec and compiles its datasets. With a part, the validation set is the held-out samples.
func Compile(path string, part stages.Part) *Datasets {
	d := new(Datasets)
	d.Resolved = schema.Load(path, d, stages.Catalog(), nil, &d.Faults)
	d.Train = stages.Compile(&d.TrainSpec, stages.Env{Name: "train", Seed: 7, Part: part}, &d.Faults)
	if part.HeldOut = part != (stages.Part{}); d.ValidationSpec != nil {
		d.Validation = stages.Compile(d.ValidationSpec, stages.Env{Name: "validation", Seed: 7, Train: d.Train, Part: part}, &d.Faults)
	}
	return d
}

// Load is WriteSpec and Compile for a spec that must have no faults.
func Load(t testing.TB, spec string, beside Files, part stages.Part) *Datasets {
	t.Helper()
	d := Compile(WriteSpec(t, spec, beside), part)
	if faults := d.Faults.Errors(); len(faults) > 0 {
		t.Fatal(faults)
	}
	return d
}

// Dataset compiles a training set from the YAML of a source and of its stages.
func Dataset(t testing.TB, source, steps string, beside Files) *stages.Dataset {
	t.Helper()
	return Load(t, fmt.Sprintf("train: {source: %s, stages: [%s]}", source, steps), beside, stages.Part{}).Train
}

// ReadPass returns each element of a pass as text, such as "int64[2][3 4] float32[][1.5]".
func ReadPass(t testing.TB, d *stages.Dataset, from stages.Position) (elements []string, _ error) {
	it, err := d.Open(t.Context(), stages.Options{Passes: 1, Start: from})
	if err != nil {
		return nil, err
	}
	defer it.Close()
	for {
		b, err := it.Next(t.Context())
		if errors.Is(err, io.EOF) {
			return elements, nil
		} else if err != nil {
			return elements, err
		}
		var fields []string
		for _, f := range b.Fields {
			fields = append(fields, fmt.Sprintf("%v%v%v", f.DType, []int(f.Shape), tensor.View[float64](f.As(tensor.Float64).Data)))
		}
		elements = append(elements, strings.Join(fields, " "))
	}
}

// WantSamples checks the first pass of a dataset, in the form that ReadPass gives.
func WantSamples(t *testing.T, d *stages.Dataset, want ...string) {
	t.Helper()
	if got, err := ReadPass(t, d, stages.Position{}); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and the error %v, want %q", got, err, want)
	}
}

// WantRefusal checks the first fault of a source, whether it is found before the run or during it.
func WantRefusal(t *testing.T, source string, beside Files, fragments ...string) {
	t.Helper()
	var err error
	if d := Compile(WriteSpec(t, "train: {source: "+source+"}", beside), stages.Part{}); d.Train == nil {
		err = d.Faults.Errors()[0]
	} else {
		_, err = ReadPass(t, d.Train, stages.Position{})
	}
	WantError(t, err, fragments...)
}

// WantError checks that an error contains every fragment.
func WantError(t *testing.T, err error, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if err == nil || !strings.Contains(err.Error(), fragment) {
			t.Errorf("got the error %v, want one that says %q", err, fragment)
		}
	}
}

// WantResumes checks that a shuffled pass of n samples holds each once, and can be resumed anywhere.
func WantResumes(t *testing.T, source string, beside Files, n int) {
	t.Helper()
	whole, err := ReadPass(t, Dataset(t, source, "shuffle", beside), stages.Position{Pass: 1})
	Must(t, err)
	if distinct := slices.Compact(slices.Sorted(slices.Values(whole))); len(whole) != n || len(distinct) != n {
		t.Fatalf("got %d samples, %d of them distinct, want %d", len(whole), len(distinct), n)
	}
	for _, at := range []int{1, n / 2, n} {
		rest, err := ReadPass(t, Dataset(t, source, "shuffle", beside), stages.Position{Pass: 1, Element: at})
		if err != nil || !slices.Equal(rest, whole[at:]) {
			t.Errorf("from %d: got %q and the error %v, want %q", at, rest, err, whole[at:])
		}
	}
}

// NpyOf returns the contents of a .npy file.
func NpyOf(array tensor.Tensor) string {
	var out bytes.Buffer
	_ = npy.Write(&out, array)
	return out.String()
}
