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
// The choice depends only on the seed and the labels, and each class keeps its share on both sides.
type Part struct {
	Split       float64 // the share that is held out; or else
	Folds, Fold int     // one fold of several is, counted from 0
	HeldOut     bool    // whether the dataset is the held-out samples, or the rest
	// Place is where the split was asked for.
	Place schema.Place
}

// heldOut counts the held-out samples among the first j of n that are lined up by class.
// Taking them at even steps along that line gives each class its share, to within one sample.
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
	if p.Folds > 0 {
		return fmt.Sprintf("folds: %s fold %d of %d", side, p.Fold, p.Folds)
	}
	return fmt.Sprintf("validation_split: %s the held-out %v", side, p.Split)
}

func (c *compiler) selectPart() {
	p := c.env.Part
	if p.Split == 0 && p.Folds == 0 {
		return
	}
	c.needRoom("holding samples out", indexBytes, "give data.validation a source of its own")
	if n := c.length; n > 0 {
		held := p.heldOut(n, n)
		if held == 0 || held == n || p.Folds > n {
			c.faults.Errorf(p.Place, "data.train has %d samples, too few to have some on both sides of every split", n)
			return
		}
		if c.length = n - held; p.HeldOut {
			c.length = held
		}
	}
	if c.line = (&line{plan: c.plan, key: random.Seed(c.env.Seed).Named("split")}); p.HeldOut && c.train != nil && c.train.line != nil {
		c.line = c.train.line
	}
	line := c.line
	c.part = func(ctx context.Context) ([]bool, error) {
		indices, err := line.indices(ctx)
		marks := make([]bool, len(indices))
		for j, index := range indices {
			marks[index] = p.HeldOut == (p.heldOut(j+1, len(indices)) > p.heldOut(j, len(indices)))
		}
		return marks, err
	}
	c.plan.Select(p.String(), c.part)
}

// line is a source's samples, by class and then at random.
type line struct {
	plan flow.Plan // of the bare source
	key  random.Key

	mu     sync.Mutex
	sorted []int
}

func (l *line) indices(ctx context.Context) ([]int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sorted != nil {
		return l.sorted, nil
	}
	classes, err := l.classes(ctx)
	if err != nil {
		return nil, err
	}
	l.sorted = make([]int, len(classes))
	for i := range l.sorted {
		l.sorted[i] = i
	}
	slices.SortFunc(l.sorted, func(a, b int) int {
		return cmp.Or(cmp.Compare(classes[a], classes[b]), cmp.Compare(l.key.Uint64(a), l.key.Uint64(b)))
	})
	return l.sorted, nil
}

// classes gives each sample's label if all are class numbers, and else zeros.
func (l *line) classes(ctx context.Context) ([]float64, error) {
	plan, info := l.plan, l.plan.Source.Info()
	field := sample.Index(info.Fields, "label")
	labelled := field >= 0 && !slices.ContainsFunc(info.Fields[field].Type.Shape, func(n int) bool { return n != 1 })
	classes := make([]float64, max(info.Len, 0))
	if !labelled && info.Len != Unknown {
		return classes, nil
	}
	err := plan.SurveySource(ctx, max(field, 0), func(index int, label tensor.Tensor) {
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
