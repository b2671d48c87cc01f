package compare_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

// The fast variant hits 3 and then overshoots it. The slow one ends nearer, but never gets as near.
const sweep = pipetest.Overshoot + `
compare:
  monitor: val_miss
  mode: min
  variants:
    slow: {optimizer.sgd: 0.25}
    fast: {}
`

func compareIn(p pipetest.Project, o pipeline.Options, c pipeline.CompareOptions) (*pipeline.Comparison, error) {
	if o.Device = "cpu"; c.Out == "" {
		c.Out = p.T.TempDir()
	}
	return pipeline.Compare(p.T.Context(), []string{p.Path("spec.yaml")}, o, c)
}

func TestASweepRanksTheWeightsThatEachRunChose(t *testing.T) {
	p := pipetest.New(t, sweep)
	for set, want := range map[string]string{
		"callbacks=[]": "slow wins, with a val_miss of 0.75.",
		"callbacks=[{checkpoint: {monitor: val_miss, mode: min}}]": "fast wins, with a val_miss of 0.",
		"compare.variants.same={optimizer.sgd: 0.25}":              "No winner: slow and same tie, with a val_miss of 0.75.",
		"compare.variants.same={}":                                 "slow wins",
	} {
		r, err := compareIn(p, pipeline.Options{Set: []string{set}}, pipeline.CompareOptions{})
		if p.Check(err); !strings.HasPrefix(r.Verdict, want) || (r.Winner == nil) != strings.HasPrefix(want, "No") {
			t.Errorf("with %s the winner is %v: %s", set, r.Winner, r.Verdict)
		}
	}
}

func TestASweepThatWasCutShortIsToldToResume(t *testing.T) {
	p := pipetest.New(t, sweep)
	p.RunWith(pipeline.RunOptions{Out: p.Path("out", "fast")})
	_, err := compareIn(p, pipeline.Options{}, pipeline.CompareOptions{Out: p.Path("out")})
	pipetest.WantError(t, err, "holds results already; carry the sweep on with --resume")
}

func TestEachVariantHasItsWarningsAndStrictFailsOnThem(t *testing.T) {
	p := pipetest.New(t, `
data:
  train:
    source: {images: {fields: {x: "x*.png"}, on_error: skip}}
    stages: [{batch: 1}]
compare:
  variants:
    first: {data.train.stages: [{take: 1}, {batch: 1}]}
    all: {}
`)
	p.Picture("x0.png", tensor.New(tensor.Uint8, 1, 1, 1))
	p.Picture("x1.png", tensor.New(tensor.Uint8, 1, 1, 1))
	p.Check(os.WriteFile(p.Path("x2.png"), []byte("damaged"), 0o666))
	trials := pipeline.CompareOptions{Trials: 2, TrialTime: time.Millisecond}
	r, err := compareIn(p, pipeline.Options{}, trials)
	p.Check(err)
	if first, all := r.Variants[0].Warnings, r.Variants[1].Warnings; len(first) != 0 || len(all) != 1 || all[0].Name != warning.SkippedSample {
		t.Errorf("the warnings are %v and %v", first, all)
	}
	_, err = compareIn(p, pipeline.Options{Strict: true}, trials)
	pipetest.WantError(t, err, "--strict")

	failing := pipeline.Options{Strict: true, Set: []string{"compare.variants.fast={optimizer.sgd: 1e38}"}}
	_, err = compareIn(pipetest.New(t, sweep), failing, pipeline.CompareOptions{})
	pipetest.WantError(t, err, warning.VariantFailed)
}

func TestValidateNamesTheVariantThatHasAWarning(t *testing.T) {
	p := pipetest.New(t, sweep)
	set := []string{"device.stochastic_rounding=true", "compare.variants.fast={train.validation_every: 99}"}
	warnings, err := pipeline.Validate(p.Path("spec.yaml"), pipeline.Options{Set: set})
	if p.Check(err); len(warnings) != 2 || !strings.HasPrefix(warnings[1].Message, "in variant fast: validation_every") {
		t.Errorf("the warnings are %v", warnings)
	}
}
