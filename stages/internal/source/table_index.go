package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/stages/internal/sample"
)

// tableIndex says where each record lies: in its file or, if that has to be unpacked, in the spool.
type tableIndex struct {
	spans []table.Span
	ends  []int    // of each file's spans
	spool *os.File // closed, and so deleted, once nothing refers to it
}

func newTableIndex(ctx context.Context, files []*tableFile) (*tableIndex, error) {
	x := new(tableIndex)
	for _, f := range files {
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

func (x *tableIndex) add(span table.Span) {
	if len(x.spans) == cap(x.spans) { // The gentler growth of append would copy a long index five times over.
		x.spans = slices.Grow(x.spans, len(x.spans))
	}
	x.spans = append(x.spans, span)
}

func (x *tableIndex) addPlain(ctx context.Context, f *tableFile) error {
	return f.open(func(data *io.SectionReader) error {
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
		return fmt.Errorf("unpacking %s into %s: %w; TMPDIR chooses another folder", f.path, os.TempDir(), err)
	}
	if x.spool == nil {
		if x.spool, err = namelessFile(); err != nil {
			return failed(err)
		}
	}
	end, err := x.spool.Seek(0, io.SeekEnd)
	if err != nil {
		return failed(err)
	}
	w := bufio.NewWriterSize(x.spool, 256<<10)
	err = f.read(ctx, func(span table.Span, data []byte) bool {
		span.Start, end = end, end+int64(len(data))
		x.add(span)
		_, err := w.Write(data) // Flush reports it again.
		return err == nil
	})
	if err := w.Flush(); err != nil {
		return failed(err)
	}
	return err
}

// namelessFile makes a temporary file that cannot outlast the process.
func namelessFile() (*os.File, error) {
	file, err := os.CreateTemp("", "pipe-")
	if err != nil {
		return nil, err
	}
	if runtime.GOOS != "windows" {
		return file, os.Remove(file.Name())
	}
	const deleteOnClose = 0x04000000
	if err := file.Close(); err != nil {
		return nil, err
	}
	return os.OpenFile(file.Name(), os.O_RDWR|deleteOnClose, 0)
}

// indexReader fetches records by number. It keeps only the latest file open, as there may be thousands.
type indexReader struct {
	*rowReader
	index  *tableIndex
	file   *os.File
	buffer sample.Scratch
}

func (r *indexReader) Read(at Address, into *sample.Sample) error {
	rec := record{Span: r.index.spans[at.Index]}
	rec.file, _ = slices.BinarySearch(r.index.ends, at.Index+1)
	rec.data = r.buffer.Bytes(int(rec.Size))
	start := time.Now()
	file, err := r.holder(r.source.files[rec.file])
	if err == nil {
		_, err = file.ReadAt(rec.data, rec.Start)
	}
	if err != nil {
		return r.source.locate(rec, err)
	}
	into.NoteRead(start, len(rec.data))
	return r.read(rec, into)
}

// holder gives the open file that holds f's records.
func (r *indexReader) holder(f *tableFile) (_ *os.File, err error) {
	if f.unpack != nil {
		return r.index.spool, nil
	}
	if r.file == nil || r.file.Name() != f.path {
		closed := r.Close()
		r.file, err = os.Open(f.path)
		err = errors.Join(err, closed)
	}
	return r.file, err
}

func (r *indexReader) Close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}
