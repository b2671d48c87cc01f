package tables

import (
	"context"
	"io"
	"iter"
	"math/bits"
	"slices"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/storage"
)

// uncountedScanner mixes files whose numbers of records are not known. It draws each record from any of the open files, and
// replaces one that ends by the next. Record n of file f has the index n·files + f.
type uncountedScanner struct {
	ctx        context.Context
	files      []*tableFile
	key        random.Key
	prefetcher *storage.Prefetcher
	waiting    []int // the files that have yet to be opened
	open       []openFile
	drawn      int
	index      int // of the latest record
}

// firstBytesAhead is how much of a file is downloaded before it is read. From there on, reading it downloads ahead.
const firstBytesAhead = 4 << 20

func newUncountedScanner(ctx context.Context, files []*tableFile, order []int, key random.Key) *uncountedScanner {
	s := &uncountedScanner{ctx: ctx, files: files, key: key, prefetcher: storage.NewPrefetcher(ctx), waiting: order}
	for _, file := range order[:min(len(order), filesAtOnce)] {
		s.prefetcher.Add(files[file].path, 0, firstBytesAhead)
	}
	return s
}

func (s *uncountedScanner) Next(buffer []byte) ([]byte, error) {
	for {
		for len(s.open) < filesAtOnce && len(s.waiting) > 0 {
			s.openNext()
		}
		if len(s.open) == 0 {
			return buffer, io.EOF
		}
		place, _ := bits.Mul64(s.key.Uint64(s.drawn), uint64(len(s.open)))
		s.drawn++
		f := &s.open[place]
		if rec, err, ok := f.next(); ok {
			rec.file, s.index, f.index = f.file, f.index, f.index+len(s.files)
			return appendRecord(buffer, rec), err
		}
		f.stop()
		s.open = slices.Delete(s.open, int(place), int(place)+1)
	}
}

func (s *uncountedScanner) openNext() {
	f := openFile{file: s.waiting[0], index: s.waiting[0]}
	f.next, f.stop = iter.Pull2(readRecords(s.ctx, s.files[f.file:f.file+1]))
	if s.open, s.waiting = append(s.open, f), s.waiting[1:]; len(s.waiting) >= filesAtOnce {
		s.prefetcher.Add(s.files[s.waiting[filesAtOnce-1]].path, 0, firstBytesAhead)
	}
}

func (s *uncountedScanner) Index() int { return s.index }

func (s *uncountedScanner) Close() error {
	for _, f := range s.open {
		f.stop()
	}
	s.prefetcher.Close()
	return nil
}
