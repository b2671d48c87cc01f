package spec

import (
	"regexp"

	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// Compare is the compare section.
type Compare struct {
	schema.Place
	Variants schema.Map[schema.Raw] `spec:"variants" doc:"For each name, overrides as --set takes them. The first is the baseline."`
	Monitor  string                 `spec:"monitor" doc:"A metric to compare in place of speed. Each variant then trains in full."`
	Mode     string                 `spec:"mode" default:"auto" enum:"auto,min,max" doc:"Which values of it are better."`
}

func (Compare) Shorthand() string { return "" }

// VariantName matches what is safe as the name of a folder on any system.
var VariantName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.=+ -]*$`)

func (c *Compare) check(metrics train.MetricSet, faults *schema.Faults) {
	for _, variant := range c.Variants {
		if !VariantName.MatchString(variant.Name) {
			faults.Errorf(variant.Place, "%q cannot name a variant, which may get a folder; use letters, digits, _ and -", variant.Name)
		}
	}
	if c.Has("variants") && len(c.Variants) < 2 && !c.Broken() {
		faults.Errorf(c.At("variants"), "a comparison needs two or more variants; add one, such as baseline: {}")
	}
	if c.Monitor != "" && !c.Broken() {
		metrics.Goal("compare", c.Monitor, c.Mode, c.Place, faults)
	} else if c.Has("mode") {
		faults.Errorf(c.At("mode"), "mode says which values of a metric are better, but none is monitored; add monitor")
	}
}
