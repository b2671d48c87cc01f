package tables

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"

	"github.com/klauspost/compress/gzip"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// tableFile is one file of rows or records.
type tableFile struct {
	path     string
	location string // the one of the spec's paths that it was found by
	size     int64
	format   table.Format
	unpack   func(*io.SectionReader) (io.Reader, error) // decompresses or decodes the file; nil if it is read as it is
	rows     int                                        // the number of rows if the file declares it, or else source.Unknown
}

// listFiles lists the files that a file, a folder or a glob stands for, in natural order.
func listFiles(ctx context.Context, location string) ([]string, error) {
	found, err := storage.Find(ctx, location)
	switch {
	case errors.Is(err, storage.ErrNotPlainFile):
		return nil, fmt.Errorf("%w; for a stream, use the source command", err)
	case errors.Is(err, fs.ErrNotExist) && !storage.IsRemote(location):
		return nil, fmt.Errorf("the file %s does not exist", location)
	case err != nil:
		return nil, err
	case found.IsOneFile():
		return []string{location}, nil
	}
	var files []string
	for i, name := range found.Files {
		if path.Base(name) != "_SUCCESS" { // Spark and Hadoop leave this marker beside their output.
			files = append(files, found.Path(i))
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s matches no files", location)
	}
	return files, nil
}

// view passes the file's bytes to use, and names the file in any error.
func (f *tableFile) view(ctx context.Context, use func(*io.SectionReader) error) error {
	return storage.View(ctx, f.path, func(data *io.SectionReader) error {
		if err := use(data); err != nil {
			return fmt.Errorf("%s: %w", f.path, explainTable(err))
		}
		return nil
	})
}

// explainTable rewords an unexpected end of file, and suggests a name for a column that does not exist.
func explainTable(err error) error {
	if missing, ok := errors.AsType[*table.NoColumnError](err); ok {
		if err = fmt.Errorf("%w%s", err, schema.Suggest(missing.Name, missing.Names)); missing.Advice != "" {
			return fmt.Errorf("%w (%s)", err, missing.Advice)
		}
		return err
	}
	return source.ExplainEOF(err)
}

func (f *tableFile) content(data *io.SectionReader) (io.Reader, error) {
	if f.unpack == nil {
		return io.NewSectionReader(data, 0, data.Size()), nil
	}
	return f.unpack(data)
}

// firstBytes returns enough of a file to recognise its format.
func firstBytes(data io.ReaderAt) []byte {
	start := make([]byte, 16)
	n, _ := data.ReadAt(start, 0) // Reading the file reports any fault.
	return start[:n]
}

func gunzipFile(data *io.SectionReader) (io.Reader, error) {
	return gzip.NewReader(io.NewSectionReader(data, 0, data.Size()))
}

// record is one row as its file holds it.
type record struct {
	file int
	span table.Span
	data []byte
}

// readRecords reads files in order. A record's data is valid until the next one is asked for.
func readRecords(ctx context.Context, files []*tableFile) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		more := true
		for i := 0; i < len(files) && more; i++ {
			err := files[i].read(ctx, func(span table.Span, data []byte) bool {
				more = yield(record{i, span, data}, nil)
				return more
			})
			if err != nil {
				yield(record{}, err)
				return
			}
		}
	}
}

func (f *tableFile) read(ctx context.Context, yield func(table.Span, []byte) bool) error {
	return f.view(ctx, func(data *io.SectionReader) error {
		content, err := f.content(data)
		if err != nil {
			return err
		}
		content = bufio.NewReaderSize(storage.WithContext(ctx, content), 64<<10)
		kept := &recordingReader{content: content}
		for span, err := range f.format.Split(kept) {
			if err != nil || !yield(span, kept.take(span)) {
				return err
			}
		}
		_, err = io.Copy(io.Discard, content) // gzip checks its sum at the end.
		return err
	})
}

// recordingReader keeps what has been read through it since the last record.
type recordingReader struct {
	content io.Reader
	kept    bytes.Buffer
	start   int64 // the position in the content of the first kept byte
}

func (r *recordingReader) Read(p []byte) (int, error) {
	if r.kept.Len() > table.MaxRecordBytes+1<<20 {
		return 0, table.ErrLongRecord
	}
	n, err := r.content.Read(p)
	r.kept.Write(p[:n])
	return n, err
}

func (r *recordingReader) take(span table.Span) []byte {
	r.kept.Next(int(span.Start - r.start))
	r.start = span.Start + int64(span.Size)
	return r.kept.Next(int(span.Size))
}
