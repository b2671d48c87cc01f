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
	shapes       []tensor.Shape // of each head
}

func newSorter() (*sorter, error) {
	file, err := storage.NewScratch()
	return &sorter{file: file, rounds: map[int]int{}}, explainScratch(err)
}

func (s *sorter) add(index int, outputs []tensor.Tensor) error {
	e := sorted{round: s.rounds[index], index: index, offset: s.size}
	for _, output := range outputs {
		e.shapes, s.size = append(e.shapes, slices.Clone(output.Shape)), s.size+int64(len(output.Data))
		if _, err := s.file.Write(output.Data); err != nil {
			return explainScratch(err)
		}
	}
	s.entries = append(s.entries, e)
	s.rounds[index]++
	return nil
}

// each gives the outputs in the source's order, one round after another.
func (s *sorter) each(ctx context.Context, to Sink) error {
	slices.SortFunc(s.entries, func(a, b sorted) int { return cmp.Or(a.round-b.round, a.index-b.index) })
	for _, e := range s.entries {
		outputs := make([]tensor.Tensor, len(e.shapes))
		for i, shape := range e.shapes {
			outputs[i] = tensor.New(tensor.Float32, shape...)
			n, err := s.file.File().ReadAt(outputs[i].Data, e.offset)
			if e.offset += int64(n); err != nil {
				return explainScratch(err)
			}
		}
		if err := cmp.Or(ctx.Err(), to(e.index, outputs)); err != nil {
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
