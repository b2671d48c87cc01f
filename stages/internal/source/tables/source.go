package tables

import (
	"context"
	"fmt"
	"sync"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// tableSource makes samples of the rows of CSV and Parquet files, or of the records of TFRecord files and tars.
type tableSource struct {
	info         source.Info
	unit         string // what a record's number counts, such as "line"
	files        []*tableFile
	fields       []*tableField
	id           *tableField // the column that names the samples, if there is one
	streamed     bool
	interleaving interleaving
	group        string // the field that train.group names

	index    *tableIndex
	names    sampleNames
	prepared bool

	mu       sync.Mutex
	survey   *survey
	starts   []int            // see firstIndices
	warnings []source.Warning // that have yet to be given
}

func (s *tableSource) Info() source.Info { return s.info }

// recordError adds a record's file and number to an error.
func (s *tableSource) recordError(rec record, err error) error {
	return fmt.Errorf("%s, %s %d: %w", s.files[rec.file].path, s.unit, rec.span.Number, explainTable(err))
}

// Prepare indexes the files, and then measures what the spec leaves to the data.
func (s *tableSource) Prepare(ctx context.Context, training func(context.Context) ([]bool, error)) (err error) {
	if s.prepared {
		return nil
	}
	if !s.streamed {
		if s.index, err = newTableIndex(ctx, s.files); err != nil {
			return err
		}
		s.info.Len = len(s.index.spans)
	}
	if err := s.collectNames(ctx); err != nil {
		return err
	}
	if err := s.resolveClasses(ctx, training); err != nil {
		return err
	}
	if err := s.resolveFills(ctx, training); err != nil {
		return err
	}
	s.warnOfEmptyRows()
	s.prepared = true
	return nil
}

func (s *tableSource) NewReader(ctx context.Context) (source.Reader, error) {
	return &indexReader{ctx: ctx, source: s, rows: s.newRowReader(ctx), index: s.index}, nil
}

// parse cuts a record into cells, and the lists in those into items.
func (s *tableSource) parse(rec record, row *table.Row) error {
	err := s.files[rec.file].format.Parse(rec.data, row)
	for _, f := range s.fields {
		if err == nil && f.split != "" {
			err = f.splitCells(row)
		}
	}
	return err
}

// eachRow calls visit with the row of every sample. A row that cannot be parsed is nil here, and the run reports it later.
func (s *tableSource) eachRow(ctx context.Context, visit func(record, *table.Row) error) error {
	var memory table.Row
	for rec, err := range readAllRecords(ctx, s.files) {
		if err != nil {
			return err
		}
		row := &memory
		if s.parse(rec, row) != nil {
			row = nil
		}
		if err := visit(rec, row); err != nil {
			return err
		}
	}
	return nil
}

// eachMarkedRow visits the rows that can be parsed and are marked. If marks is nil, all count as marked.
func (s *tableSource) eachMarkedRow(ctx context.Context, marks []bool, visit func(*table.Row) error) error {
	index := -1
	return s.eachRow(ctx, func(_ record, row *table.Row) error {
		if index++; row == nil || marks != nil && (index >= len(marks) || !marks[index]) {
			return nil
		}
		return visit(row)
	})
}

// rowReader turns records into samples, on one goroutine.
type rowReader struct {
	ctx    context.Context
	source *tableSource
	row    table.Row
	memory []*fieldMemory // by field
}

func (s *tableSource) newRowReader(ctx context.Context) *rowReader {
	r := &rowReader{ctx: ctx, source: s}
	for _, f := range s.fields {
		r.memory = append(r.memory, f.newMemory())
	}
	return r
}

func (r *rowReader) read(rec record, into *sample.Sample) error {
	file := r.source.files[rec.file]
	err := r.source.parse(rec, &r.row)
	for i, f := range r.source.fields {
		if err == nil && !into.Fields[i].Unwanted {
			r.awaitImage(f, file, into)
			err = f.read(r.ctx, &r.row, file.path, r.memory[i], &into.Fields[i])
		}
	}
	if err != nil {
		return r.source.recordError(rec, err)
	}
	return nil
}
