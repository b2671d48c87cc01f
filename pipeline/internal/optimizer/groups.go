package optimizer

import (
	"path"
	"slices"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
)

// group gives some tensors settings of their own, as a parameter group of torch.optim does.
type group struct {
	schema.Place
	Match             schema.List[string] `spec:"match,required" doc:"Globs over the tensors' names, such as '*.bias'. A * also matches dots."`
	LearningRateScale float64             `spec:"learning_rate_scale" default:"1" min:"0" doc:"Multiplies the rate, and so the weight decay too."`
	WeightDecay       *float64            `spec:"weight_decay" min:"0" doc:"Default: the optimizer's."`
}

func (g *group) Check(faults *schema.Faults) {
	if g.Has("match") && len(g.Match) == 0 {
		faults.Errorf(g.At("match"), "match is empty; give a glob such as '*.bias'")
	}
	for i, glob := range g.Match {
		if _, err := path.Match(glob, ""); err != nil {
			faults.Errorf(g.At("match").Item(i), "%q is not a glob; close each [ with a ]", glob)
		}
	}
}

// matches relies on tensors' names having no slash, the one character that a * does not match.
func matches(glob, tensor string) bool {
	matched, _ := path.Match(glob, tensor) // Check has refused a malformed glob.
	return matched
}

// groupOf gives the position of the first group that matches a tensor, or -1.
func (r Rule) groupOf(tensor string) int {
	return slices.IndexFunc(r.groups, func(g group) bool {
		return slices.ContainsFunc(g.Match, func(glob string) bool { return matches(glob, tensor) })
	})
}

// Group is what may differ from one tensor to another.
type Group struct{ RateScale, WeightDecay float64 }

// Group gives the settings of a tensor.
func (r Rule) Group(tensor string) Group {
	settings := Group{1, r.weightDecay}
	if i := r.groupOf(tensor); i >= 0 {
		settings.RateScale = r.groups[i].LearningRateScale
		if own := r.groups[i].WeightDecay; own != nil {
			settings.WeightDecay = *own
		}
	}
	return settings
}

// CheckGroups warns of each glob that decides nothing for any of the trainable tensors.
func (r Rule) CheckGroups(trainable []string, faults *schema.Faults) {
	for number, g := range r.groups {
		for i, glob := range g.Match {
			matched := slices.DeleteFunc(slices.Clone(trainable), func(tensor string) bool { return !matches(glob, tensor) })
			switch at := g.At("match").Item(i); {
			case len(matched) == 0 && len(trainable) > 0:
				faults.NamedWarnf(warning.NoEffect, at, "%q matches no trainable tensor; a glob must match a whole name, such as %s", glob, trainable[0])
			case len(matched) > 0 && !slices.ContainsFunc(matched, func(tensor string) bool { return r.groupOf(tensor) == number }):
				faults.NamedWarnf(warning.NoEffect, at, "earlier groups take all that %q matches, and only a tensor's first group holds; move this group up", glob)
			}
		}
	}
}
