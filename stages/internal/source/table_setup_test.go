package source_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// files are what a spec finds beside it.
type files map[string]string

// datasets is a loaded spec. Its datasets are nil after a fault.
type datasets struct {
	TrainSpec      stages.Spec  `spec:"train"`
	ValidationSpec *stages.Spec `spec:"validation"`

	train, validation *stages.Dataset
	resolved          *schema.Document
	faults            schema.Faults
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeSpec(t testing.TB, spec string, beside files) (path string) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range beside {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	path = filepath.Join(dir, "spec.yaml")
	must(t, os.WriteFile(path, []byte(spec), 0o644))
	return path
}

func compile(path string, part stages.Part) *datasets {
	d := new(datasets)
	d.resolved = schema.Load(path, d, stages.Catalog(), nil, &d.faults)
	d.train = stages.Compile(&d.TrainSpec, stages.Env{Name: "train", Seed: 7, Part: part}, &d.faults)
	if part.HeldOut = part != (stages.Part{}); d.ValidationSpec != nil {
		d.validation = stages.Compile(d.ValidationSpec, stages.Env{Name: "validation", Seed: 7, Train: d.train, Part: part}, &d.faults)
	}
	return d
}

func load(t testing.TB, spec string, beside files, part stages.Part) *datasets {
	t.Helper()
	d := compile(writeSpec(t, spec, beside), part)
	if faults := d.faults.Errors(); len(faults) > 0 {
		t.Fatal(faults)
	}
	return d
}

func dataset(t testing.TB, source, steps string, beside files) *stages.Dataset {
	t.Helper()
	return load(t, fmt.Sprintf("train: {source: %s, stages: [%s]}", source, steps), beside, stages.Part{}).train
}

// readPass spells each element of a pass, such as "int64[2][3 4] float32[][1.5]".
func readPass(t testing.TB, d *stages.Dataset, from stages.Position) (elements []string, _ error) {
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

func wantSamples(t *testing.T, d *stages.Dataset, want ...string) {
	t.Helper()
	if got, err := readPass(t, d, stages.Position{}); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and the error %v, want %q", got, err, want)
	}
}

// wantRefusal checks the first fault of a source, be it found before the run or in it.
func wantRefusal(t *testing.T, source string, beside files, fragments ...string) {
	t.Helper()
	var err error
	if d := compile(writeSpec(t, "train: {source: "+source+"}", beside), stages.Part{}); d.train == nil {
		err = d.faults.Errors()[0]
	} else {
		_, err = readPass(t, d.train, stages.Position{})
	}
	wantError(t, err, fragments...)
}

func wantError(t *testing.T, err error, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if err == nil || !strings.Contains(err.Error(), fragment) {
			t.Errorf("got the error %v, want one that says %q", err, fragment)
		}
	}
}

// wantResumes checks that a shuffled pass of n samples holds each once, and can be taken up anywhere.
func wantResumes(t *testing.T, source string, beside files, n int) {
	t.Helper()
	whole, err := readPass(t, dataset(t, source, "shuffle", beside), stages.Position{Pass: 1})
	must(t, err)
	if distinct := slices.Compact(slices.Sorted(slices.Values(whole))); len(whole) != n || len(distinct) != n {
		t.Fatalf("got %d samples, %d of them distinct, want %d", len(whole), len(distinct), n)
	}
	for _, at := range []int{1, n / 2, n} {
		rest, err := readPass(t, dataset(t, source, "shuffle", beside), stages.Position{Pass: 1, Element: at})
		if err != nil || !slices.Equal(rest, whole[at:]) {
			t.Errorf("from %d: got %q and the error %v, want %q", at, rest, err, whole[at:])
		}
	}
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func npyOf(array tensor.Tensor) string {
	var out bytes.Buffer
	_ = npy.Write(&out, array)
	return out.String()
}

// pngOf is an image of one row.
func pngOf(channels int, values ...uint8) string {
	var out bytes.Buffer
	_ = picture.WritePNG(&out, tensor.Of(values, 1, len(values)/channels, channels))
	return out.String()
}

// flip damages one byte.
func flip(text string, at int) string {
	data := []byte(text)
	data[at] ^= 0x55
	return string(data)
}
