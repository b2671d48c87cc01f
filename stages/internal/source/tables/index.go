package tables

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// tableIndex says where each record lies: in its file or, if that file has to be unpacked, in a scratch file.
type tableIndex struct {
	spans        []table.Span
	ends         []int // for each file, the index in spans after its last record
	unpacked     *storage.Scratch
	unpackedSize int64
}

func newTableIndex(ctx context.Context, files []*tableFile) (*tableIndex, error) {
	x := new(tableIndex)
	ahead := fetchInOrder(ctx, files)
	defer ahead.close()
	for i, f := range files {
		ahead.reach(i)
		add := x.addPlain
		if f.unpack != nil {
			add = x.addUnpacked
		}
		if err := add(ctx, f); err != nil {
			return nil, err
		}
		x.ends = append(x.ends, len(x.spans))
	}
	return x, nil
}

// find gives a record without its data.
func (x *tableIndex) find(index int) record {
	file, _ := slices.BinarySearch(x.ends, index+1)
	return record{file: file, span: x.spans[index]}
}

func (x *tableIndex) add(span table.Span) {
	if len(x.spans) == cap(x.spans) { // Double it: append grows more slowly, and would copy a long index five times over.
		x.spans = slices.Grow(x.spans, len(x.spans))
	}
	x.spans = append(x.spans, span)
}

func (x *tableIndex) addPlain(ctx context.Context, f *tableFile) error {
	return f.view(ctx, func(data *io.SectionReader) error {
		for span, err := range f.format.Split(data) {
			if err != nil {
				return err
			}
			if x.add(span); ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return nil
	})
}

func (x *tableIndex) addUnpacked(ctx context.Context, f *tableFile) (err error) {
	failed := func(err error) error {
		return fmt.Errorf("unpacking %s into %s: %w; TMPDIR chooses another folder", f.path, storage.ScratchFolder(), err)
	}
	if x.unpacked == nil {
		if x.unpacked, err = storage.NewScratch(); err != nil {
			return failed(err)
		}
	}
	w := bufio.NewWriterSize(x.unpacked, 256<<10)
	err = f.read(ctx, func(span table.Span, data []byte) bool {
		span.Start = x.unpackedSize
		x.unpackedSize += int64(len(data))
		x.add(span)
		_, err := w.Write(data) // Flush reports it again.
		return err == nil
	})
	if err := w.Flush(); err != nil {
		return failed(err)
	}
	return err
}

// indexReader fetches records by number. It keeps only the latest file open, as there may be thousands.
type indexReader struct {
	ctx    context.Context
	source *tableSource
	rows   *rowReader
	index  *tableIndex
	file   storage.File
	buffer sample.Scratch
}

func (r *indexReader) Read(at source.Address, into *sample.Sample) error {
	start := time.Now()
	rec, err := r.record(at.Index)
	if err != nil {
		return r.source.recordError(rec, err)
	}
	into.NoteRead(start, len(rec.data))
	return r.rows.read(rec, into)
}

func (r *indexReader) record(index int) (record, error) {
	rec := r.index.find(index)
	rec.data = r.buffer.Bytes(int(rec.span.Size))
	file, err := r.fileFor(r.source.files[rec.file])
	if err == nil {
		_, err = file.ReadAt(rec.data, rec.span.Start)
	}
	return rec, err
}

// fileFor returns the open file that holds f's records.
func (r *indexReader) fileFor(f *tableFile) (_ storage.File, err error) {
	if f.unpack != nil {
		return r.index.unpacked.File(), nil
	}
	if !r.file.IsOpen() || r.file.Name() != f.path {
		closed := r.file.Close()
		r.file, err = storage.Open(r.ctx, f.path)
		err = errors.Join(err, closed)
	}
	return r.file, err
}

func (r *indexReader) Close() error { return r.file.Close() }
