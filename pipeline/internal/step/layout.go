package step

import (
	"path"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/schema"
)

// Layout says how weights are split over the shards.
type Layout struct {
	schema.Place // of the layout, or else of the shards
	// Rules has "shards" or "whole" for each axis of the tensors that a glob matches. With nil, the splits are chosen.
	Rules schema.Map[[]string]
}

// chooseSplits gives those of the weights that are not whole. The model must have been built.
func (c *Compiled) chooseSplits(faults *schema.Faults) map[string]program.Split {
	job := c.Job
	shards, layout := job.Settings.Shards, job.Settings.Layout
	switch {
	case layout.Rules != nil:
		return layout.follow(job.Model.Weights, shards, faults)
	case shards == 1 || len(job.Inputs) == 0:
		return nil
	}
	b := newCompiled(job).newBuilder()
	b.forward(job.Inputs[0], job.Inputs[0].Largest(), new(schema.Faults))
	// With an average of the weights, training reads them under other names.
	names := map[string]string{}
	for _, w := range job.Model.Weights {
		names[w.Name], names[unaveragedName(w)] = w.Name, w.Name
	}
	splits := map[string]program.Split{}
	for name, split := range passes.ChooseSplits(b.g.Lower(""), shards, func(b *program.Buffer) bool { return names[b.Name] != "" }) {
		splits[names[name]] = split
	}
	if len(splits) == 0 {
		faults.Errorf(layout.Place, "no dense, convolution or embedding layer is wide enough for %d shards; use fewer, or say how to split the tensors in layout", shards)
	}
	return splits
}

// follow gives each weight the first rule that matches it.
func (l Layout) follow(weights []*model.Weight, shards int, faults *schema.Faults) map[string]program.Split {
	splits, ruled := map[string]program.Split{}, map[string]bool{}
	for _, rule := range l.Rules {
		var names []string
		matches := false
		for _, w := range weights {
			names = append(names, w.Name)
			if matched, _ := path.Match(rule.Name, w.Name); !matched {
				continue
			} else if matches = true; ruled[w.Name] {
				continue
			}
			ruled[w.Name] = true
			axis := slices.Index(rule.Value, "shards")
			switch {
			case len(rule.Value) != len(w.Shape):
				faults.Errorf(rule.Place, "%s is %v, so its layout needs %d words, such as [%s]; if you meant other tensors, narrow the glob",
					w.Name, w.Shape, len(w.Shape), exampleLayout(len(w.Shape)))
			case axis < 0 || shards == 1:
				continue
			case slices.Contains(rule.Value[axis+1:], "shards"):
				faults.Errorf(rule.Place, "a tensor can be split along only one axis; make the others whole")
			case w.Shape[axis] < shards:
				faults.Errorf(rule.Place, "%s is %v, so its axis %d is too short for %d shards; split another axis, leave it whole, or use fewer shards", w.Name, w.Shape, axis, shards)
			default:
				splits[w.Name] = program.SplitAlong(w.Shape, axis, program.EvenBounds(w.Shape[axis], shards))
				continue
			}
			break
		}
		if !matches {
			faults.Errorf(rule.Place, "%q matches no tensor of the model%s", rule.Name, schema.Suggest(rule.Name, names))
		}
	}
	return splits
}

func exampleLayout(axes int) string {
	return strings.Join(append(slices.Repeat([]string{"whole"}, max(axes-1, 0)), "shards")[:axes], ", ")
}
