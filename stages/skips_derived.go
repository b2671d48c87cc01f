package stages

import (
	"context"
	"slices"
)

// derivedSkips is Skips for samples that come from several sources, or are cut from larger ones. Their indices have gaps,
// so it lists the skipped ones.
type derivedSkips struct {
	pieces     int   // that each skipped sample would have given; 0 if none is reported
	byPosition bool  // whether a sample before the first that was given, or after the last, may not belong to the dataset
	indices    []int // sorted, of those that have not been reported
}

func (d *Dataset) derivedSkips(ctx context.Context) (*derivedSkips, error) {
	s := &derivedSkips{byPosition: d.selectivity.byPosition}
	if d.selectivity.regroups {
		return s, nil
	}
	s.pieces = max(d.plan.Pieces(), 1)
	missing, err := d.missing(ctx)
	for _, index := range missing {
		s.note(index)
	}
	return s, err
}

// missing lists the indices that the samples which missing: skip leaves out would have had. A zip reports its own as it runs.
func (d *Dataset) missing(ctx context.Context) (indices []int, _ error) {
	stride := d.plan.Stride()
	if d.info.Kept != nil {
		kept, err := d.info.Kept(ctx)
		for index := range kept {
			if !kept[index] {
				indices = append(indices, index*stride)
			}
		}
		return indices, err
	}
	if d.combination == nil || d.combination.zipped() {
		return nil, nil
	}
	for i, first := range d.plan.Firsts() {
		own, err := d.parts()[i].missing(ctx)
		if err != nil {
			return nil, err
		}
		for _, index := range own {
			indices = append(indices, (first+index)*stride)
		}
	}
	return indices, nil
}

func (s *derivedSkips) note(first int) {
	for index := first; index < first+s.pieces; index++ {
		if at, known := slices.BinarySearch(s.indices, index); !known {
			s.indices = slices.Insert(s.indices, at, index)
		}
	}
}

func (s *derivedSkips) between(before, after int) []int {
	if s.byPosition && (before < 0 || after < 0) {
		return nil
	}
	from, _ := slices.BinarySearch(s.indices, before+1)
	to := len(s.indices)
	if after >= 0 {
		to, _ = slices.BinarySearch(s.indices, after)
	}
	skipped := slices.Clone(s.indices[from:to])
	s.indices = slices.Delete(s.indices, from, to)
	return skipped
}
