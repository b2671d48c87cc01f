package stages

import (
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/source"
)

type mix struct {
	partList
	Weights []float64 `spec:"weights" min:"0" max:"1e15" doc:"How likely each part is, in any unit. The default is equal weights."`
	Count   *int      `spec:"count" min:"1" max:"1000000000000" doc:"Samples in a pass. The default is the sum of the parts' lengths."`
}

func (m *mix) weights() []float64 {
	if m.Weights == nil {
		return slices.Repeat([]float64{1}, len(m.Of))
	}
	return m.Weights
}

func (m *mix) check(c *compiler, at schema.Place, j *combination) bool {
	switch weights := m.weights(); {
	case len(weights) != len(j.parts):
		c.faults.Errorf(at.At("weights"), "weights has %d numbers, but there are %d parts; give one for each", len(weights), len(j.parts))
		return false
	case slices.Max(weights) == 0:
		c.faults.Errorf(at.At("weights"), "all the weights are 0; raise at least one")
		return false
	}
	if j.length = j.total(); m.Count != nil {
		j.length = *m.Count
	}
	for _, w := range m.unreached(j) {
		c.faults.NamedWarnf(w.Name, at, "%s", w.Message)
		j.warned = true
	}
	return c.unifyFields(j)
}

func (m *mix) join(c *compiler, j *combination, plans []flow.Plan) {
	d := c.dataset
	if c.env.Part.splits() {
		if d.length = c.splitParts(j, plans); c.env.Part.HeldOut { // A score counts each held-out sample once.
			d.plan.Concat(plans, j.notes(), j.scales())
			return
		}
		if m.Count != nil {
			d.length = *m.Count
		}
	}
	notes, draws := j.notes(), flow.Draws{Weights: m.weights(), Key: c.key("mix"), Count: d.length}
	for i := range notes {
		notes[i] = fmt.Sprintf("a share of %.3g, %s", m.share(i), notes[i])
	}
	if d.length == Endless {
		draws.Count = flow.ForEver
	}
	d.plan.Mix(plans, notes, j.scales(), draws)
	d.selectivity.regroups, c.shuffled = true, true
	c.randomStages = append(c.randomStages, stageRef{c.spec.Source.Place, "mix"})
}

func (m *mix) share(part int) float64 {
	total := 0.0
	for _, weight := range m.weights() {
		total += weight
	}
	return m.weights()[part] / total
}

// unreached warns of the parts of a training set whose last samples are all but never drawn. Each pass starts every part anew,
// which is what lets a run resume without replaying the earlier passes.
func (m *mix) unreached(j *combination) (warnings []source.Warning) {
	lengths, count := make([]int, len(j.parts)), 0
	for i, part := range j.parts {
		if lengths[i] = part.dataset.length; lengths[i] == Unknown && part.givesEachOnce() {
			lengths[i] = part.dataset.info.Len
		}
		count += lengths[i]
	}
	if m.Count != nil {
		count = *m.Count
	} else if slices.Min(lengths) < 0 {
		return nil
	}
	for i, part := range j.parts {
		drawn := m.share(i) * float64(count)
		if part.env.Name == "train" && !part.dataset.selectivity.shuffles && !hasStage(part.spec.Stages, "balance") &&
			drawn > 0 && drawn+4*math.Sqrt(drawn) < float64(lengths[i]) {
			warnings = append(warnings, source.Warning{Name: warning.UnreachedSamples, Message: fmt.Sprintf(
				"each pass of mix takes only about the first %.0f of the %d samples of part %d; add shuffle to that part's stages", drawn, lengths[i], i)})
		}
	}
	return warnings
}
