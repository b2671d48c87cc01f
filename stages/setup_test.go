package stages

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

	"go.uber.org/goleak"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// document is the part of a spec that these tests write.
type document struct {
	Train      Spec   `spec:"train"`
	Validation *Spec  `spec:"validation"`
	Ops        Ops    `spec:"ops"`
	Group      *Group `spec:"group"`

	resolved *schema.Document
	faults   schema.Faults
}

// files are arrays that a spec finds beside it, as NAME.npy.
type files map[string]tensor.Tensor

func load(t testing.TB, text string, arrays files) *document {
	t.Helper()
	dir := t.TempDir()
	write := func(name string, data []byte) {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for name, array := range arrays {
		var file bytes.Buffer
		if err := npy.Write(&file, array); err != nil {
			t.Fatal(err)
		}
		write(name+".npy", file.Bytes())
	}
	write("spec.yaml", []byte(text))
	d := new(document)
	d.resolved = schema.Load(filepath.Join(dir, "spec.yaml"), d, append(Catalog(), testSources()), nil, &d.faults)
	return d
}

// compile gives the datasets, which are nil after a fault.
func (d *document) compile(part Part) (train, validation *Dataset) {
	train = Compile(&d.Train, Env{Name: "train", Seed: 1, Part: part}, &d.faults)
	if part.HeldOut = part != (Part{}); d.Validation != nil {
		validation = Compile(d.Validation, Env{Name: "validation", Seed: 1, Train: train, Part: part}, &d.faults)
	}
	return train, validation
}

func (d *document) mustCompile(t testing.TB, part Part) (train, validation *Dataset) {
	t.Helper()
	train, validation = d.compile(part)
	if faults := d.faults.Errors(); len(faults) > 0 {
		t.Fatal(faults)
	}
	return train, validation
}

func spec(source, stages string, fuse bool) string {
	return fmt.Sprintf("train: {source: %s, stages: [%s], fuse: %v}", source, stages, fuse)
}

func dataset(t testing.TB, source, stages string, fuse bool) *Dataset {
	t.Helper()
	d, _ := load(t, spec(source, stages, fuse), nil).mustCompile(t, Part{})
	return d
}

// numbers is a source of n samples whose field x is their index.
func numbers(n int) string {
	return fmt.Sprintf("{generate: {count: %d, fields: {x: {dtype: int32, fill: index}}}}", n)
}

func open(t testing.TB, d *Dataset, o Options) *Iterator {
	t.Helper()
	it, err := d.Open(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(it.Close)
	return it
}

// seen is a copy of a Batch.
type seen struct {
	indices []int
	fields  []tensor.Tensor
}

func (s seen) equal(other seen) bool {
	return slices.Equal(s.indices, other.indices) && slices.EqualFunc(s.fields, other.fields, sameTensor)
}

func sameTensor(a, b tensor.Tensor) bool { return a.Equal(b.Type) && bytes.Equal(a.Data, b.Data) }

// readPass gives the rest of a pass, or its first elements if it has more than most.
func readPass(t testing.TB, it *Iterator, most int) []seen {
	t.Helper()
	var pass []seen
	for len(pass) < most {
		b, err := it.Next(t.Context())
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		s := seen{indices: slices.Clone(b.Indices)}
		for _, f := range b.Fields {
			s.fields = append(s.fields, f.Clone())
		}
		pass = append(pass, s)
	}
	return pass
}

const all = 1 << 20

func firstPass(t testing.TB, d *Dataset) []seen {
	t.Helper()
	it := open(t, d, Options{Passes: 1})
	defer it.Close()
	return readPass(t, it, all)
}

// failure gives the error that ends a dataset's first pass.
func failure(t *testing.T, d *Dataset) error {
	t.Helper()
	it := open(t, d, Options{Passes: 1})
	for {
		if _, err := it.Next(t.Context()); err != nil {
			return err
		}
	}
}

func indices(pass []seen) []int {
	var flat []int
	for _, s := range pass {
		flat = append(flat, s.indices...)
	}
	return flat
}

func upTo(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

func sorted(list []int) []int { return slices.Sorted(slices.Values(list)) }

func floats(t tensor.Tensor) []float32 { return t.As(tensor.Float32).Float32s() }

// wantFaults checks that there is one fault for each fragment, in order.
func wantFaults(t *testing.T, faults []schema.Fault, fragments ...string) {
	t.Helper()
	matches := func(f schema.Fault, fragment string) bool { return f.Line > 0 && strings.Contains(f.Message, fragment) }
	if !slices.EqualFunc(faults, fragments, matches) {
		t.Errorf("got the faults %q, want one with a position for each of %q", faults, fragments)
	}
}

func wantError(t *testing.T, err error, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if err == nil || !strings.Contains(err.Error(), fragment) {
			t.Errorf("got the error %v, want one that says %q", err, fragment)
		}
	}
}

// steadyAllocations gives those of a batch. It measures again if a worker has only just made its buffers.
func steadyAllocations(t *testing.T, it *Iterator) (n float64) {
	for range 5 {
		if n = testing.AllocsPerRun(100, func() { _, _ = it.Next(t.Context()) }); n == 0 {
			break
		}
	}
	return n
}
