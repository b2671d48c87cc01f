package stages

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Part chooses samples of the training source before any stage. The zero Part is all of them.
// The choice depends only on the seed, the labels and the groups, and each class keeps its share on both sides.
type Part struct {
	Split       float64 // the share that is held out, if Folds is 0
	Folds, Fold int     // the number of folds, and the one that is held out, counted from 0
	HeldOut     bool    // whether the dataset is the held-out samples, or the rest
	Group       *Group  // if set, whole groups are held out, so the shares are kept only to within a group
	// Place is where the split was asked for.
	Place schema.Place
}

// heldOut counts the held-out samples among the first j of n samples that are sorted by class.
// Taking them at even steps through that order gives each class its share, to within one sample.
func (p Part) heldOut(j, n int) int {
	if p.Folds > 0 {
		return (j + p.Folds - 1 - p.Fold) / p.Folds
	}
	return (j*int(math.Round(p.Split*float64(n))) + n/2) / n
}

func (p Part) String() string {
	side := "all but"
	if p.HeldOut {
		side = "only"
	}
	how := ""
	if p.Group != nil {
		how = ", grouped by " + cmp.Or(p.Group.Name, p.Group.Match.Pattern)
	}
	if p.Folds > 0 {
		return fmt.Sprintf("folds: %s fold %d of %d%s", side, p.Fold, p.Folds, how)
	}
	return fmt.Sprintf("validation_split: %s the held-out %v%s", side, p.Split, how)
}

func (p Part) splits() bool { return p.Split != 0 || p.Folds != 0 }

// selectPart reports whether the dataset is one side of a split, for the caller to select.
func (c *compiler) selectPart() bool {
	p := c.env.Part
	if !p.splits() {
		return false
	}
	c.needMemory("holding samples out", indexBytes, "give data.validation a source of its own")
	if n := c.dataset.length; n > 0 {
		held := p.heldOut(n, n)
		if p.Group == nil && (held == 0 || held == n) || p.Folds > n {
			c.faults.Errorf(p.Place, "data.train has %d samples, too few to have some on both sides of every split", n)
			return false
		}
		if c.dataset.length = n - held; p.HeldOut {
			c.dataset.length = held
		}
	}
	if p.HeldOut && c.dataset.train != nil && c.dataset.train.split != nil {
		c.dataset.split = c.dataset.train.split
	} else {
		c.dataset.split = &split{key: random.Seed(c.env.Seed).Named("split")}
		leaves, keys := c.dataset.leaves(), numbering[string]{}
		for _, leaf := range leaves {
			plan := leaf.plan.Plain()
			if c.dataset.split.plans = append(c.dataset.split.plans, plan); p.Group != nil {
				c.dataset.split.groupers = append(c.dataset.split.groupers, c.compileGroup(grouping{p, plan, keys, len(leaves) == 1}))
			}
		}
	}
	if p.Group != nil {
		c.dataset.length = Unknown
	}
	split := c.dataset.split
	c.dataset.part = func(ctx context.Context) ([]bool, error) {
		held, err := split.heldOut(ctx, p)
		marks := make([]bool, len(held))
		for i := range marks {
			marks[i] = held[i] == p.HeldOut
		}
		return marks, err
	}
	return true
}

// split holds what both sides of a Part read in order to choose their samples. It numbers the samples of one source after
// those of another.
type split struct {
	plans    []flow.Plan // the sources without any stages
	key      random.Key
	groupers []grouper // one for each; nil if each sample stands alone

	mu      sync.Mutex
	sorted  []int // by class, and at random within each class
	groups  []sampleGroup
	samples int
	firsts  []int // the number of each source's first sample
}

// heldOut marks the held-out samples.
func (s *split) heldOut(ctx context.Context, p Part) ([]bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.samples == 0 {
		if err := s.read(ctx); err != nil {
			return nil, err
		}
	}
	held := make([]bool, s.samples)
	if s.groupers != nil {
		if err := p.checkGroups(len(s.groups)); err != nil {
			return nil, fmt.Errorf("train.group: %w", err)
		}
		p.holdOutGroups(s.groups, s.key, held)
	}
	for j, index := range s.sorted {
		held[index] = p.heldOut(j+1, s.samples) > p.heldOut(j, s.samples)
	}
	return held, nil
}

// read sorts the samples, or else collects their groups.
func (s *split) read(ctx context.Context) error {
	var classes []float64
	var groups []int
	s.firsts = nil
	for i, plan := range s.plans {
		own, err := classesOf(ctx, plan)
		if err != nil {
			return err
		}
		s.firsts = append(s.firsts, len(classes))
		for _, class := range own { // Each source keeps its share of each class.
			classes = append(classes, class*float64(len(s.plans))+float64(i))
		}
		if s.groupers != nil {
			numbers, err := s.groupers[i](ctx, len(own))
			if err != nil {
				return fmt.Errorf("train.group: %w", err)
			}
			groups = append(groups, numbers[:min(len(numbers), len(own))]...)
		}
	}
	if s.groupers != nil {
		s.groups, s.samples = collectGroups(groups, classes), len(classes)
		return nil
	}
	s.sorted, s.samples = make([]int, len(classes)), len(classes)
	for i := range s.sorted {
		s.sorted[i] = i
	}
	slices.SortFunc(s.sorted, func(a, b int) int {
		return cmp.Or(cmp.Compare(classes[a], classes[b]), cmp.Compare(s.key.Uint64(a), s.key.Uint64(b)))
	})
	return nil
}

// classesOf gives each sample's label if all are class numbers, and else zeros.
func classesOf(ctx context.Context, plan flow.Plan) ([]float64, error) {
	info := plan.Source.Info()
	field := sample.Index(info.Fields, "label")
	labelled := field >= 0 && !slices.ContainsFunc(info.Fields[field].Type.Shape, func(n int) bool { return n != 1 })
	classes := make([]float64, max(info.Len, 0))
	if !labelled && info.Len != Unknown {
		return classes, nil
	}
	err := plan.VisitSourceField(ctx, max(field, 0), func(index int, label tensor.Tensor) {
		classes = append(classes, make([]float64, max(index+1-len(classes), 0))...)
		if labelled {
			sample.Convert(tensor.Bytes(classes[index:]), tensor.Float64, label.Data, label.DType)
			labelled = classes[index] == math.Floor(classes[index])
		}
	})
	if !labelled {
		clear(classes)
	}
	return classes, err
}
