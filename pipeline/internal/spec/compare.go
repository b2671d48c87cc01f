package spec

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// MaxRuns is the most runs that one sweep may make.
const MaxRuns = 1000

// Compare is the compare section.
type Compare struct {
	schema.Place
	Variants schema.Map[schema.Raw] `spec:"variants" doc:"For each name, overrides as --set takes them. The first is the baseline."`
	Search   schema.Map[Candidates] `spec:"search" doc:"For each path, a list of values or a range. It makes a sweep's variants: the whole grid, or some draws."`
	Samples  int                    `spec:"samples" min:"2" max:"1000" doc:"How many variants the search draws at random. Default: the whole grid."`
	Seeds    int                    `spec:"seeds" default:"1" min:"1" max:"100" doc:"How often a sweep trains each variant, with the next seed each time."`
	Monitor  string                 `spec:"monitor" doc:"A metric to compare in place of speed. Each variant then trains in full. Default with search or seeds: val_loss, or else loss."`
	Mode     string                 `spec:"mode" default:"auto" enum:"auto,min,max" doc:"Which values of it are better."`
}

func (Compare) Shorthand() string { return "" }

// Candidates are what a search tries at one path: its Values, or else a Range.
type Candidates struct {
	Values []schema.Raw
	Range  *Range
}

func (c *Candidates) Forms() []any { return []any{&c.Values, &c.Range} }

// Range is numbers to draw from.
type Range struct {
	schema.Place
	Low  float64 `spec:"low,required" doc:"The least value."`
	High float64 `spec:"high,required" doc:"The greatest value."`
	Log  bool    `spec:"log" doc:"Draws the logarithm evenly, as suits a learning rate."`
}

func (Range) Shorthand() string { return "" }

func (r *Range) Check(faults *schema.Faults) {
	switch {
	case r.Low >= r.High:
		faults.Errorf(r.At("high"), "high is %v, but must be above low, which is %v", r.High, r.Low)
	case r.Log && r.Low <= 0:
		faults.Errorf(r.At("low"), "low is %v, which has no logarithm; raise it above 0, or remove log", r.Low)
	}
}

// VariantName matches what is safe as the name of a folder on any system.
var VariantName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.=+ -]*$`)

// Sweeps reports whether the variants are to be trained in full and compared by a metric.
func (c *Compare) Sweeps() bool { return c.Monitor != "" || len(c.Search) > 0 || c.Seeds > 1 }

// Monitored gives the metric that a sweep compares, and which of its values are better.
func (c *Compare) Monitored(metrics train.MetricSet, faults *schema.Faults) (string, objective.Goal) {
	monitor := cmp.Or(c.Monitor, "loss")
	if c.Monitor == "" && slices.Contains(metrics.Names, "val_loss") {
		monitor = "val_loss"
	}
	return monitor, metrics.Goal("compare", monitor, c.Mode, c.Place, faults)
}

// GridSize counts the combinations of the search's values. It gives more than MaxRuns if there are more, or a range.
func (c *Compare) GridSize() int {
	size := 1
	for _, axis := range c.Search {
		if size *= len(axis.Value.Values); axis.Value.Range != nil || size > MaxRuns {
			return MaxRuns + 1
		}
	}
	return size
}

func (c *Compare) check(metrics train.MetricSet, faults *schema.Faults) {
	for _, variant := range c.Variants {
		if !VariantName.MatchString(variant.Name) {
			faults.Errorf(variant.Place, "%q cannot name a variant, which may get a folder; use letters, digits, _ and -", variant.Name)
		}
	}
	if c.Broken() {
		return
	}
	if c.Has("variants") && len(c.Variants) < 2 {
		faults.Errorf(c.At("variants"), "a comparison needs two or more variants; add one, such as baseline: {}")
	}
	if c.Sweeps() {
		c.Monitored(metrics, faults)
	} else if c.Has("mode") {
		faults.Errorf(c.At("mode"), "mode says which values of a metric are better, but none is monitored; add monitor")
	}
	if c.Has("search") {
		c.checkSearch(faults)
	} else if c.Has("samples") {
		faults.Errorf(c.At("samples"), "samples counts the draws of a search, but there is none; add search, or use seeds to repeat each variant")
	}
}

func (c *Compare) checkSearch(faults *schema.Faults) {
	for _, axis := range c.Search {
		if axis.Value.Range != nil && c.Samples == 0 {
			faults.Errorf(axis.Place, "%s has a range, which makes no grid; add compare.samples, or list its values", axis.Name)
			return
		} else if axis.Value.Range == nil && len(axis.Value.Values) == 0 {
			faults.Errorf(axis.Place, "%s has no values to try; list some, or give {low: …, high: …}", axis.Name)
			return
		}
	}
	switch variants := min(c.GridSize(), cmp.Or(c.Samples, MaxRuns+1)); {
	case c.Has("variants"):
		faults.Errorf(c.At("search"), "search makes the variants, so they cannot also be listed; remove one of the two")
	case variants < 2:
		faults.Errorf(c.At("search"), "a search needs two or more values to try, such as optimizer.adam.learning_rate: [0.001, 0.01]")
	case variants*c.Seeds > MaxRuns:
		faults.Errorf(c.At("search"), "this search makes more than %d runs; draw fewer variants with compare.samples", MaxRuns)
	}
}
