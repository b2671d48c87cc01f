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
	Split       float64 // the share that is held out, if Folds is 0
	Folds, Fold int     // the number of folds, and the one that is held out, counted from 0
	HeldOut     bool    // whether the dataset is the held-out samples, or the rest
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
	c.needMemory("holding samples out", indexBytes, "give data.validation a source of its own")
	if n := c.dataset.length; n > 0 {
		held := p.heldOut(n, n)
		if held == 0 || held == n || p.Folds > n {
			c.faults.Errorf(p.Place, "data.train has %d samples, too few to have some on both sides of every split", n)
			return
		}
		if c.dataset.length = n - held; p.HeldOut {
			c.dataset.length = held
		}
	}
	if c.dataset.splitOrder = (&stratifiedOrder{plan: c.dataset.plan, key: random.Seed(c.env.Seed).Named("split")}); p.HeldOut && c.dataset.train != nil && c.dataset.train.splitOrder != nil {
		c.dataset.splitOrder = c.dataset.train.splitOrder
	}
	order := c.dataset.splitOrder
	c.dataset.part = func(ctx context.Context) ([]bool, error) {
		indices, err := order.indices(ctx)
		marks := make([]bool, len(indices))
		for j, index := range indices {
			marks[index] = p.HeldOut == (p.heldOut(j+1, len(indices)) > p.heldOut(j, len(indices)))
		}
		return marks, err
	}
	c.dataset.plan.Select(p.String(), c.dataset.part)
}

// stratifiedOrder sorts a source's samples by class, and at random within each class.
type stratifiedOrder struct {
	plan flow.Plan // the source without any stages
	key  random.Key

	mu     sync.Mutex
	sorted []int
}

func (o *stratifiedOrder) indices(ctx context.Context) ([]int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sorted != nil {
		return o.sorted, nil
	}
	classes, err := o.classes(ctx)
	if err != nil {
		return nil, err
	}
	o.sorted = make([]int, len(classes))
	for i := range o.sorted {
		o.sorted[i] = i
	}
	slices.SortFunc(o.sorted, func(a, b int) int {
		return cmp.Or(cmp.Compare(classes[a], classes[b]), cmp.Compare(o.key.Uint64(a), o.key.Uint64(b)))
	})
	return o.sorted, nil
}

// classes gives each sample's label if all are class numbers, and else zeros.
func (o *stratifiedOrder) classes(ctx context.Context) ([]float64, error) {
	plan, info := o.plan, o.plan.Source.Info()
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
