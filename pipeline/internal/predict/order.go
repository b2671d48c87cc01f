package predict

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
)

// sorter undoes a shuffle. It keeps the outputs in a scratch file, since they may be larger than memory.
type sorter struct {
	file    *storage.Scratch
	size    int64
	entries []sorted
	rounds  map[int]int // how often each sample has come, which after a repeat is more than once
}

type sorted struct {
	round, index int
	offset       int64
	shape        tensor.Shape
}

func newSorter() (*sorter, error) {
	file, err := storage.NewScratch()
	return &sorter{file: file, rounds: map[int]int{}}, explainScratch(err)
}

func (s *sorter) add(index int, output tensor.Tensor) error {
	s.entries = append(s.entries, sorted{s.rounds[index], index, s.size, slices.Clone(output.Shape)})
	s.rounds[index]++
	s.size += int64(len(output.Data))
	_, err := s.file.Write(output.Data)
	return explainScratch(err)
}

// each gives f the outputs in the source's order, one round after another.
func (s *sorter) each(ctx context.Context, f func(index int, output tensor.Tensor) error) error {
	slices.SortFunc(s.entries, func(a, b sorted) int { return cmp.Or(a.round-b.round, a.index-b.index) })
	for _, e := range s.entries {
		output := tensor.New(tensor.Float32, e.shape...)
		if _, err := s.file.File().ReadAt(output.Data, e.offset); err != nil {
			return explainScratch(err)
		}
		if err := cmp.Or(ctx.Err(), f(e.index, output)); err != nil {
			return err
		}
	}
	return nil
}

func explainScratch(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("putting shuffled predictions back in order, in %s: %w; remove the shuffle from data.predict, or set TMPDIR", storage.ScratchFolder(), err)
}
