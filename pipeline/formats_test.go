package pipeline_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

// Each folder in testdata/formats is a run that a release stopped in mid-epoch, with the weights that the whole run had
// in final.safetensors. They must never be made again.
func TestRunsOfEveryFormatResume(t *testing.T) {
	samples, err := filepath.Glob("testdata/formats/*")
	if err != nil || len(samples) == 0 {
		t.Fatal("there are no samples: ", err)
	}
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			p := pipetest.At(t, t.TempDir())
			p.Check(os.CopyFS(p.Path(), os.DirFS(sample)))
			stored := p.Read("metrics.jsonl")
			// A run that began again would not show the stored epochs' bits, nor take so few steps.
			steps := 0
			r := p.RunWith(pipeline.RunOptions{Out: p.Path(), Resume: true, Progress: func(pipeline.Progress) { steps++ }})
			if stored == "" || r.Read("metrics.jsonl")[:len(stored)] != stored || steps >= r.Steps {
				t.Errorf("the run took %d of %d steps, and its metrics are\n%s", steps, r.Steps, r.Read("metrics.jsonl"))
			}
			got := r.Weights()
			for name, want := range p.Tensors("final.safetensors") {
				if !pipetest.Near(got[name], want, 1e-4) {
					t.Errorf("%s is %v, want %v", name, got[name], want)
				}
			}
			p.Run("model.weights="+p.Path("final.safetensors"), "train.epochs=1")
		})
	}
}
