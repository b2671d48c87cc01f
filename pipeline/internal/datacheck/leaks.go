package datacheck

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// leakFinder finds the samples of validation and test that are also in the training set, which must be added last.
// It keeps 40 bytes for each of the former, and nothing for the latter.
type leakFinder struct {
	heldOut map[string][]heldOutSample // by dataset
	sorted  bool
}

type heldOutSample struct {
	hash   uint64
	index  int
	copies int // in this dataset, if it is the first of them; see sort
	twins  int // in the training set, if it is the first of its copies
	twin   int // the first of those
}

func (l *leakFinder) add(dataset string, s stages.Inspected) {
	switch dataset {
	case step.Validation, step.Test:
		if l.heldOut == nil {
			l.heldOut = map[string][]heldOutSample{}
		}
		l.heldOut[dataset] = append(l.heldOut[dataset], heldOutSample{hash: s.Hash, index: s.Index})
	case step.Train:
		l.sort()
		for _, samples := range l.heldOut {
			if at, found := slices.BinarySearchFunc(samples, s.Hash, func(h heldOutSample, hash uint64) int { return cmp.Compare(h.hash, hash) }); found {
				h := &samples[at]
				if h.twins++; h.twins == 1 || s.Index < h.twin {
					h.twin = s.Index
				}
			}
		}
	}
}

// sort orders the samples by their hashes, and has the first with each hash stand for the others.
func (l *leakFinder) sort() {
	if l.sorted {
		return
	}
	l.sorted = true
	for _, samples := range l.heldOut {
		slices.SortFunc(samples, func(a, b heldOutSample) int {
			return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.index, b.index))
		})
		first := 0
		for i := range samples {
			if samples[i].hash != samples[first].hash {
				first = i
			}
			samples[first].copies++
		}
	}
}

// report counts a dataset's samples that are in the training set, and warns of them unless chance explains them.
func (l *leakFinder) report(d, train Dataset, faults *schema.Faults) (leaked int) {
	var first *heldOutSample
	distinct, twins := 0, 0
	for i := range l.heldOut[d.Name] {
		if h := &l.heldOut[d.Name][i]; h.twins > 0 {
			leaked, distinct, twins = leaked+h.copies, distinct+1, twins+h.twins
			if first == nil || h.index < first.index {
				first = h
			}
		}
	}
	if leaked == 0 || d.InFolds || byChance(d, twins, distinct) {
		return leaked
	}
	faults.NamedWarnf(warning.DuplicateSamples, d.Place.At("source"), "%d of the samples of data.%s also occur in data.train, so its scores will be too good: "+
		"sample %s has the same bytes as training sample %s; remove the duplicates, or keep them on one side with train.group",
		leaked, d.Name, d.Data.SampleName(first.index), train.Data.SampleName(first.twin))
	return leaked
}

// byChance reports whether some distinct samples, which have a number of twins, may be equal by chance. Rows of a few
// numbers can be, in which case each tends to have several twins.
func byChance(d Dataset, twins, distinct int) bool {
	const few = 16
	values, fields := 0, d.Data.Fields()
	for _, i := range d.inputs() {
		if !fields[i].Type.Shape.Known() {
			return false
		}
		values += fields[i].Type.Shape.Size()
	}
	return values < few && twins >= 2*distinct
}

// InspectFolds warns of equal samples that different folds hold out. It reads each sample once, from one fold's
// validation set after another. Samples that fail are left for Inspect to report.
func InspectFolds(ctx context.Context, folds int, heldOut func(fold int) (Dataset, error), o Options, faults *schema.Faults) (err error) {
	type foldSample struct {
		hash        uint64
		fold, index int
	}
	var mu sync.Mutex
	var samples []foldSample
	var d Dataset
	for fold := range folds {
		if d, err = heldOut(fold); err != nil {
			return err
		}
		done, total := 0, 0
		err := d.Data.Inspect(ctx, stages.Inspection{
			Most: o.Samples, Hashed: d.inputs(),
			Begin: func(_, reading, _ int) { total = reading },
			Visit: func(s stages.Inspected) {
				mu.Lock()
				defer mu.Unlock()
				if s.Err == nil && !s.Raw {
					samples = append(samples, foldSample{s.Hash, fold, s.Index})
				}
				if done++; o.Progress != nil {
					o.Progress(d.Name, done, total)
				}
			},
		})
		if err != nil {
			return err
		}
	}
	slices.SortFunc(samples, func(a, b foldSample) int {
		return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.fold, b.fold), cmp.Compare(a.index, b.index))
	})
	var example [2]foldSample
	leaked, distinct := 0, 0
	for start, end := 0, 0; start < len(samples); start = end {
		for end < len(samples) && samples[end].hash == samples[start].hash {
			end++
		}
		if first, last := samples[start], samples[end-1]; first.fold != last.fold {
			if leaked, distinct = leaked+end-start, distinct+1; distinct == 1 || first.index < example[0].index {
				example = [2]foldSample{first, last}
			}
		}
	}
	if leaked > 0 && !byChance(d, leaked-distinct, distinct) {
		faults.NamedWarnf(warning.DuplicateSamples, d.Place, "%d samples also occur in another fold, so the folds' scores will be too good: "+
			"sample %s in fold %d has the same bytes as sample %s in fold %d; remove the duplicates, or keep them together with train.group",
			leaked, d.Data.SampleName(example[0].index), example[0].fold, d.Data.SampleName(example[1].index), example[1].fold)
	}
	return nil
}
