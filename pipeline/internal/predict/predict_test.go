package predict

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

func TestTilesOwnEachPixelOnceAndOnlyPixelsThatTheyPredict(t *testing.T) {
	for length := 1; length <= 20; length++ {
		for out := 1; out <= 7; out++ {
			for stride := 1; stride <= out; stride++ {
				a, next := axis{length: length, in: out + 4, out: out, stride: stride}, 0
				for i := range a.count() {
					from, to := a.owned(i)
					if from != next || to <= from || from < i*stride || to > i*stride+out {
						t.Fatalf("%+v: tile %d owns %d to %d, after %d", a, i, from, to, next)
					}
					// The output is the middle of the input, which has two more pixels at each end.
					if source := a.source(i, from-i*stride+2); source != from {
						t.Fatalf("%+v: tile %d predicts pixel %d from pixel %d", a, i, from, source)
					}
					next = to
				}
				if next != length {
					t.Fatalf("%+v: the tiles end at %d", a, next)
				}
			}
		}
	}
}

func TestAnImageIsMirroredBeyondItsBorders(t *testing.T) {
	a := axis{length: 3, in: 11, out: 3, stride: 3}
	var got []int
	for p := range a.in {
		got = append(got, a.source(0, p))
	}
	if want := []int{0, 1, 2, 1, 0, 1, 2, 1, 0, 1, 2}; !slices.Equal(got, want) {
		t.Errorf("the tile reads %v, want %v", got, want)
	}
}

func TestEachSampleGetsAPNGOfItsOwnInsideTheFolder(t *testing.T) {
	w := &folderWriter{suffix: ".png", taken: map[string]bool{}}
	var got []string
	for _, sample := range []string{"7", "cat/1.jpg", "CAT/1.png", "stack.tif#3", "../up.jpg", "scan.NII.gz"} {
		got = append(got, w.name(sample))
	}
	if want := []string{"7.png", "cat_1.png", "CAT_1-2.png", "stack_3.png", ".._up.png", "scan.png"}; !slices.Equal(got, want) {
		t.Errorf("the names are %q, want %q", got, want)
	}
}

func TestAClassIsNamedOnlyIfTheLogitsMatchTheNames(t *testing.T) {
	for _, c := range []struct {
		logits tensor.Tensor
		want   string
	}{
		{tensor.Of([]float32{3, 1}, 2), "no"},
		{tensor.Of([]float32{0.5}, 1), "yes"},
		{tensor.Of([]float32{-0.5}, 1), "no"},
		{tensor.Of([]float32{0, 1, 9}, 3), "yes"}, // A spare output is never the answer.
		{tensor.Of([]float32{0, 1, 2, 3}, 2, 2), ""},
	} {
		if got, _ := classOf(c.logits, []string{"no", "yes"}); got != c.want {
			t.Errorf("%v gives %q, want %q", c.logits.Float32s(), got, c.want)
		}
	}
}

func TestEveryFormatAppearsWholeOrNotAtAll(t *testing.T) {
	pixels := tensor.Of([]uint8{1, 2, 3, 4}, 2, 2)
	for _, name := range []string{"out.npy", "out.npz", "out.csv", "out.tif", "out"} {
		for _, failure := range []error{nil, errors.New("the model failed")} {
			dir := t.TempDir()
			f, err := formatOf(name)
			if err != nil {
				t.Fatal(err)
			}
			h := &head{Head: Head{Name: "output"}, transform: stages.CompileOps(nil, "output", pixels.Type, stages.Env{}, new(schema.Faults))}
			w, err := (&Job{format: f, heads: []*head{h}}).newWriter(filepath.Join(dir, name), nil)
			if err != nil {
				t.Fatal(err)
			}
			if err := w.write([]prediction{{sample: "0", output: pixels.As(tensor.Float32), result: pixels}}); err != nil {
				t.Fatal(err)
			}
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				t.Errorf("%s is there before it is finished", name)
			}
			err = w.finish(failure)
			files, _ := os.ReadDir(dir)
			if !errors.Is(err, failure) || failure != nil && len(files) > 0 || failure == nil && (len(files) != 1 || files[0].Name() != name) {
				t.Errorf("finishing %s with %v gives %v, and leaves %v", name, failure, err, files)
			}
		}
	}
}
