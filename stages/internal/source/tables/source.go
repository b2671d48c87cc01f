package tables

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// tableSource makes samples of the rows of CSV and Parquet files, or of the records of TFRecord files and tars.
type tableSource struct {
	info     source.Info
	unit     string // what a record's number counts, such as "line"
	files    []*tableFile
	fields   []*tableField
	streamed bool
	group    string // the field that train.group names

	index    *tableIndex
	prepared bool

	mu   sync.Mutex
	kept []bool
}

func (s *tableSource) Info() source.Info { return s.info }

// recordError adds a record's file and number to an error.
func (s *tableSource) recordError(rec record, err error) error {
	return fmt.Errorf("%s, %s %d: %w", s.files[rec.file].path, s.unit, rec.span.Number, explainTable(err))
}

// Prepare indexes the files, and then measures the classes.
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
	if err := s.resolveClasses(ctx, training); err != nil {
		return err
	}
	s.prepared = true
	return nil
}

func (s *tableSource) NewReader(ctx context.Context) (source.Reader, error) {
	return &indexReader{ctx: ctx, source: s, rows: s.newRowReader(ctx), index: s.index}, nil
}

// eachRow calls visit with the row of every sample. A row that cannot be parsed is nil here, and the run reports it later.
func (s *tableSource) eachRow(ctx context.Context, visit func(index int, row *table.Row) error) error {
	var memory table.Row
	index := 0
	for rec, err := range readRecords(ctx, s.files) {
		if err != nil {
			return err
		}
		row := &memory
		if s.files[rec.file].format.Parse(rec.data, row) != nil {
			row = nil
		}
		if err := visit(index, row); err != nil {
			return err
		}
		index++
	}
	return nil
}

// keptRows marks the samples that `missing: skip` does not leave out.
func (s *tableSource) keptRows(ctx context.Context) ([]bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept != nil {
		return s.kept, nil
	}
	var kept []bool
	err := s.eachRow(ctx, func(_ int, row *table.Row) error {
		kept = append(kept, row == nil || !slices.ContainsFunc(s.fields, func(f *tableField) bool { return f.skipsMissing && f.hasMissing(row) }))
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(kept, true):
		return nil, errors.New(s.info.Paths[0] + ": every row has a gap, so missing: skip leaves none")
	}
	s.kept = kept
	return kept, nil
}

// rowReader turns records into samples, on one goroutine.
type rowReader struct {
	ctx      context.Context
	source   *tableSource
	row      table.Row
	decoders []*picture.Decoder // by field
}

func (s *tableSource) newRowReader(ctx context.Context) *rowReader {
	r := &rowReader{ctx: ctx, source: s}
	for _, f := range s.fields {
		r.decoders = append(r.decoders, picture.NewDecoder(f.imageOptions))
	}
	return r
}

func (r *rowReader) read(rec record, into *sample.Sample) error {
	file := r.source.files[rec.file]
	err := file.format.Parse(rec.data, &r.row)
	for i, f := range r.source.fields {
		if err == nil && !into.Fields[i].Unwanted {
			err = f.read(r.ctx, &r.row, file.path, r.decoders[i], &into.Fields[i])
		}
	}
	if err != nil {
		return r.source.recordError(rec, err)
	}
	return nil
}
