package stages

import (
	"context"
	"sync"
)

// selectivity says how a dataset's stages order and choose the samples of its source.
type selectivity struct {
	shuffles   bool
	byPosition bool // take, skip or shard
	otherwise  bool // filter or drop_remainder
	regroups   bool // window, balance or mix, after which no sample stands where a skipped one would have
}

func (s *selectivity) add(part selectivity) {
	*s = selectivity{s.shuffles || part.shuffles, s.byPosition || part.byPosition, s.otherwise || part.otherwise, s.regroups || part.regroups}
}

func (s *selectivity) note(stage stage) {
	switch stage := stage.(type) {
	case *shuffle:
		s.shuffles = true
	case *take, *skip, *shard:
		s.byPosition = true
	case *window, *balance:
		s.regroups = true
	case *filter:
		s.otherwise = true
	case *batch:
		s.otherwise = s.otherwise || stage.DropRemainder
	case *mapAndBatch:
		s.otherwise = s.otherwise || stage.DropRemainder
	}
}

// Shuffles reports whether the samples may come in another order than the source's.
func (d *Dataset) Shuffles() bool { return d.selectivity.shuffles }

// Skips tells the samples that missing: skip or on_error: skip kept out of a pass from those that a stage did not
// choose. Any goroutine may use it.
type Skips struct {
	kept       []bool // nil unless missing: skip leaves rows out
	byPosition bool
	allAbsent  bool          // whether nothing but skipping can leave a sample out
	derived    *derivedSkips // takes the place of the other fields if the samples are not those of one source

	mu         sync.Mutex
	unreadable map[int]bool
	end        int // the source's length, as far as it is known
}

// Skips starts the record of one iterator, whose Options.OnSkip must be the result's Note.
func (d *Dataset) Skips(ctx context.Context) (_ *Skips, err error) {
	if err := d.Measure(ctx); err != nil {
		return nil, err
	}
	s := &Skips{byPosition: d.selectivity.byPosition, unreadable: map[int]bool{}}
	if d.plan.Derived() || d.selectivity.regroups {
		s.derived, err = d.derivedSkips(ctx)
		return s, err
	}
	// A sample that a cache has never held is not met again, so it is known only by its absence.
	s.allAbsent = d.info.SkipErrors && !d.selectivity.byPosition && !d.selectivity.otherwise
	if d.info.Kept != nil {
		s.kept, err = d.info.Kept(ctx)
	}
	s.end = max(d.info.Len, len(s.kept))
	return s, err
}

// Note records a sample that cannot be read.
func (s *Skips) Note(index int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.derived != nil {
		s.derived.note(index)
		return
	}
	s.unreadable[index], s.end = true, max(s.end, index+1)
}

// Between lists the skipped samples between two that were given, which are neighbours in the source's order. The index
// -1 stands for the start of the source as before, and for its end as after.
//
// Stages that choose by position never see a row that missing: skip left out. Such a row goes with the next that was
// kept, or at the end with the last, so each belongs to exactly one shard, and to either a take or the same skip.
func (s *Skips) Between(before, after int) (skipped []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.derived != nil {
		return s.derived.between(before, after)
	}
	if s.kept == nil && !s.allAbsent && len(s.unreadable) == 0 {
		return nil
	}
	missing := func(i int) bool { return i < len(s.kept) && !s.kept[i] }
	atEnd := after < 0
	if atEnd {
		after = s.end
	}
	from := before + 1 // of the missing rows that count
	if s.byPosition {
		for from = after; from > before+1 && (missing(from-1) || s.unreadable[from-1]); {
			from--
		}
		if atEnd && from > before+1 {
			from = after
		}
	}
	for i := before + 1; i < after; i++ {
		if s.allAbsent || s.unreadable[i] || missing(i) && i >= from {
			skipped = append(skipped, i)
		}
	}
	return skipped
}
