package compare_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

// After its epochs, w is their number times the rate, and misses 3 by the rest.
const search = pipetest.Overshoot + `
callbacks: [{checkpoint: {monitor: val_loss}}]
compare:
  monitor: val_miss
  mode: min
  search: {optimizer.sgd: [0.25, 1], train.epochs: [2, 3, 4]}
`

func searched(p pipetest.Project, set ...string) *pipeline.Comparison {
	p.T.Helper()
	r, err := compareIn(p, pipeline.Options{Set: set}, pipeline.CompareOptions{})
	p.Check(err)
	return r
}

// rows gives each variant's settings and outcome.
func rows(r *pipeline.Comparison) (texts []string) {
	for _, v := range r.Variants {
		texts = append(texts, strings.Join(v.Settings.Cells(), " ")+": "+v.Outcome(r.Monitor))
	}
	return texts
}

func TestASearchTriesTheWholeGrid(t *testing.T) {
	r := searched(pipetest.New(t, search))
	want := []string{"0.25 2: 2.5", "0.25 3: 2.25", "0.25 4: 2", "1 2: 1", "1 3: 0", "1 4: 1"}
	if !slices.Equal(rows(r), want) || *r.Winner != "variant-5" {
		t.Errorf("got %q, and %s", rows(r), r.Verdict)
	}
	if page := pipetest.At(t, r.Dir).Read("report.html"); strings.Index(page, "<polyline") > strings.Index(page, "<table") || !strings.Contains(page, "<th>epochs") {
		t.Error("the page does not lead with curves, or lacks the settings")
	}
}

func TestDrawsAreSeededDistinctAndInRange(t *testing.T) {
	p := pipetest.New(t, search)
	ranges := "compare.search={optimizer.sgd: {low: 0.001, high: 1, log: true}, train.epochs: {low: 1, high: 3}}"
	few, many := rows(searched(p, ranges, "compare.samples=3")), searched(p, ranges, "compare.samples=12")
	if !slices.Equal(few, rows(many)[:3]) || slices.Equal(few, rows(searched(p, ranges, "compare.samples=3", "seed=1"))) {
		t.Errorf("three draws are %q, and twelve %q; or the seed changes nothing", few, rows(many))
	}
	small, epochs := 0, map[string]bool{}
	for _, v := range many.Variants {
		rate, _ := strconv.ParseFloat(v.Settings[0].Value, 64)
		if epochs[v.Settings[1].Value] = true; rate < 0.001 || rate > 1 {
			t.Errorf("drew %v", v.Settings)
		} else if rate < 0.1 {
			small++
		}
	}
	if small < 4 || len(epochs) != 3 {
		t.Errorf("the draws are not spread as asked: %q", rows(many))
	}
	if all := rows(searched(p, "compare.samples=50")); !slices.Equal(slices.Sorted(slices.Values(all)), rows(searched(p))) {
		t.Errorf("more draws than the grid has gave %q", all)
	}
}

func TestSeedsGiveAnIntervalAndEqualMeansNoWinner(t *testing.T) {
	p := pipetest.New(t, search)
	r := searched(p, "compare={seeds: 3, search: {train.epochs: null}}", "model.parameters.w.init=normal", "train.epochs=1")
	v := r.Variants[0]
	var sum, squares float64
	for _, metrics := range v.Seeds {
		miss, _ := metrics.Get("val_miss")
		sum, squares = sum+miss, squares+miss*miss
	}
	const student = 4.302653 // for 2 degrees of freedom
	margin := student * math.Sqrt((squares-sum*sum/3)/2/3)
	if margin == 0 || !pipetest.Near([]float64{*v.Low, *v.High}, []float64{sum/3 - margin, sum/3 + margin}, 1e-5) || *r.Winner != "variant-2" {
		t.Errorf("%v give the interval %v to %v, and: %s", v.Seeds, *v.Low, *v.High, r.Verdict)
	}
	if r := searched(p, "compare={seeds: 2, search: {optimizer.sgd: [1], train.epochs: [2, 4]}}"); r.Winner != nil {
		t.Errorf("equal results gave: %s", r.Verdict)
	}
}

// interrupter ends a context when some message has been logged often enough.
type interrupter struct {
	left int
	stop func()
}

func (i *interrupter) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "epoch") {
		if i.left--; i.left == 0 {
			i.stop()
		}
	}
	return len(line), nil
}

func TestAResumedSweepGivesTheUninterruptedTable(t *testing.T) {
	p := pipetest.New(t, search)
	want := searched(p, "compare.seeds=2")
	c := pipeline.CompareOptions{Out: p.Path("out"), Resume: true}
	o := pipeline.Options{Device: "cpu", Set: []string{"compare.seeds=2"}}
	for _, lines := range []int{1, 6, 9} {
		ctx, stop := context.WithCancel(t.Context())
		o.Logger = hclog.New(&hclog.LoggerOptions{Output: &interrupter{lines, stop}})
		if _, err := pipeline.Compare(ctx, []string{p.Path("spec.yaml")}, o, c); !errors.Is(err, context.Canceled) {
			t.Fatalf("the sweep that was stopped gave %v", err)
		}
		stop()
	}
	got, err := compareIn(p, o, c)
	if p.Check(err); !slices.Equal(rows(got), rows(want)) || got.Verdict != want.Verdict {
		t.Errorf("got %q, want %q", rows(got), rows(want))
	}
	o.Set = append(o.Set, "compare.search={optimizer.sgd: [0.5, 1]}")
	_, err = compareIn(p, o, c)
	pipetest.WantError(t, err, "the spec differs")
}

func TestASearchThatCannotWorkIsRefused(t *testing.T) {
	p := pipetest.New(t, search)
	for set, want := range map[string]string{
		"compare.search={seed: {low: 1, high: 2}}":            "add compare.samples",
		"compare.search={seed: {low: 2, high: 1}}":            "must be above low",
		"compare.search={seed: {low: 0, high: 1, log: true}}": "has no logarithm",
		"compare.search={seed: []}":                           "no values to try",
		"compare.search={train.epochs: [2, many]}":            "in the variant with optimizer.sgd=0.25, train.epochs=many",
		"compare.search={a..b: [1]}":                          "is not a path",
		"compare.variants={a: {}, b: {}}":                     "remove one of the two",
		"compare={search: null, samples: 4}":                  "there is none",
		"compare={seeds: 100, search: {seed: [1, 2]}}":        "more than 1000 runs",
	} {
		_, err := pipeline.Validate(p.Path("spec.yaml"), pipeline.Options{Set: []string{set}})
		pipetest.WantError(t, err, want)
	}
}

func TestFinishedRunsAreListedAndCompared(t *testing.T) {
	p := pipetest.New(t, pipetest.Overshoot)
	var dirs []string
	for name, epochs := range []int{1, 3, 6, 2} {
		dirs = append(dirs, p.RunWith(pipeline.RunOptions{Out: p.Path("runs", fmt.Sprint(name))}, fmt.Sprint("train.epochs=", epochs)).Dir)
	}
	p.Check(os.Remove(p.Path("runs", "3", "summary.json")))
	p.Check(os.CopyFS(p.Path("runs", "damaged"), os.DirFS(dirs[0])))
	p.Check(os.WriteFile(p.Path("runs", "damaged", "summary.json"), []byte("{"), 0o666))

	list, err := pipeline.ListRuns(p.Path("runs"), pipeline.Options{}, pipeline.ListOptions{Sort: "val_miss", Mode: "min"})
	p.Check(err)
	var got []string
	for _, run := range list {
		got = append(got, run.Status+" "+run.Settings.String())
	}
	want := []string{"completed train.epochs=3", "killed train.epochs=2", "completed train.epochs=1", "completed train.epochs=6", "unreadable "}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	_, err = pipeline.ListRuns(p.Path("runs"), pipeline.Options{}, pipeline.ListOptions{Sort: "val_miss"})
	pipetest.WantError(t, err, "add --mode")

	r, err := pipeline.Compare(t.Context(), dirs[:3], pipeline.Options{Runs: p.Path("runs")}, pipeline.CompareOptions{})
	if p.Check(err); !slices.Equal(rows(r), []string{"1: -1", "3: -3", "6: -6"}) || *r.Winner != "2" {
		t.Errorf("got %q, and: %s", rows(r), r.Verdict)
	}
	_, err = pipeline.Compare(t.Context(), dirs, pipeline.Options{}, pipeline.CompareOptions{Out: p.Path("out")})
	pipetest.WantError(t, err, "its status is killed")
	_, err = pipeline.Compare(t.Context(), dirs[:2], pipeline.Options{}, pipeline.CompareOptions{Out: dirs[2]})
	pipetest.WantError(t, err, "holds results already")
}
