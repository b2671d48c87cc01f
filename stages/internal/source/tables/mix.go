package tables

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"math/bits"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/stages/internal/source"
)

// filesAtOnce is the most files that a mixed pass has open.
const filesAtOnce = 16

func (s tableStream) Files() int {
	if s.interleaving == never {
		return 1
	}
	return len(s.files)
}

func (s tableStream) Renumbers() bool { return s.interleaving == uncounted }

// ScanMixed takes the files in a random order, in groups of up to filesAtOnce. Within a group, each record comes from
// a file that is drawn in proportion to the records that it has left, so that long and short files end together.
func (s tableStream) ScanMixed(ctx context.Context, key random.Key) (source.MixedScanner, error) {
	order, orderKey := make([]int, len(s.files)), key.Named("files")
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(orderKey.Uint64(a), orderKey.Uint64(b)), a-b) })
	if s.Renumbers() {
		return newUncountedScanner(ctx, s.files, order, key.Named("records")), nil
	}
	starts, err := s.firstIndices(ctx)
	if err != nil {
		return nil, err
	}
	return &mixedScanner{ctx: ctx, files: s.files, starts: starts, waiting: order, key: key.Named("records")}, nil
}

// firstIndices gives the index of each file's first record, and then the total. A sample has to keep its index in any
// order, because splits, skipped rows and names go by it. So the first call counts the records of each file that does
// not declare them.
func (s *tableSource) firstIndices(ctx context.Context) ([]int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.starts != nil {
		return s.starts, nil
	}
	starts, faults := make([]int, len(s.files)+1), make([]error, len(s.files))
	var group errgroup.Group
	group.SetLimit(cores.Count())
	for i, f := range s.files {
		if f.rows != source.Unknown {
			starts[i+1] = f.rows
			continue
		}
		group.Go(func() error {
			faults[i] = f.read(ctx, func(table.Span, []byte) bool { starts[i+1]++; return true })
			return faults[i]
		})
	}
	if group.Wait() != nil {
		return nil, cmp.Or(faults...) // That of the first file, whichever failed first.
	}
	for i := range s.files {
		starts[i+1] += starts[i]
	}
	s.starts = starts
	return starts, nil
}

type mixedScanner struct {
	ctx     context.Context
	files   []*tableFile
	starts  []int
	key     random.Key
	waiting []int // the files that have yet to be opened
	open    []openFile
	left    int // records in the open files
	drawn   int
	index   int // of the latest record
}

// openFile is a file that is being read.
type openFile struct {
	file       int
	index, end int // of its next record, and after its last
	next       func() (record, error, bool)
	stop       func()
}

func (m *mixedScanner) Next(buffer []byte) ([]byte, error) {
	for m.left == 0 {
		if len(m.waiting) == 0 {
			return buffer, io.EOF
		}
		m.openGroup()
	}
	f := m.draw()
	rec, err, ok := f.next()
	if !ok {
		err = fmt.Errorf("%s has lost records since the run began; do not change the data during a run", m.files[f.file].path)
	}
	rec.file, m.index = f.file, f.index
	f.index, m.left = f.index+1, m.left-1
	return appendRecord(buffer, rec), err
}

// openGroup replaces the open files by the next ones. The groups are made equal, so that the last mixes as well as the rest.
func (m *mixedScanner) openGroup() {
	m.closeGroup()
	groups := (len(m.waiting) + filesAtOnce - 1) / filesAtOnce
	size := (len(m.waiting) + groups - 1) / groups
	for _, file := range m.waiting[:size] {
		f := openFile{file: file, index: m.starts[file], end: m.starts[file+1]}
		f.next, f.stop = iter.Pull2(readRecords(m.ctx, m.files[file:file+1]))
		m.open, m.left = append(m.open, f), m.left+f.end-f.index
	}
	m.waiting = m.waiting[size:]
}

func (m *mixedScanner) draw() *openFile {
	place, _ := bits.Mul64(m.key.Uint64(m.drawn), uint64(m.left))
	m.drawn++
	for i, rest := 0, int(place); ; i++ {
		if rest -= m.open[i].end - m.open[i].index; rest < 0 {
			return &m.open[i]
		}
	}
}

func (m *mixedScanner) closeGroup() {
	for _, f := range m.open {
		f.stop()
	}
	m.open = m.open[:0]
}

func (m *mixedScanner) Index() int { return m.index }

func (m *mixedScanner) Close() error {
	m.closeGroup()
	return nil
}
