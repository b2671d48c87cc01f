package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/schema"
)

// tableFile is one file of rows or records.
type tableFile struct {
	path   string
	format table.Format
	unpack func(*io.SectionReader) (io.Reader, error) // gives the content, unless that is the file's own bytes
	rows   int                                        // if it declares them, else Unknown
}

// listFiles lists a file, a folder or a glob, in natural order.
func listFiles(location string) ([]string, error) {
	root, pattern := location, "*"
	switch info, err := os.Stat(location); {
	case err == nil && info.Mode().IsRegular():
		return []string{location}, nil
	case err == nil && !info.IsDir():
		return nil, fmt.Errorf("%s is not a plain file; for a stream, use the source command", location)
	case err != nil:
		if root, pattern = splitGlob(location); !isGlob(pattern) {
			return nil, fmt.Errorf("the file %s does not exist", location)
		}
	}
	if path.Base(pattern) == "**" {
		pattern += "/*"
	}
	s := search{root: root}
	if err := s.walk("", strings.Split(pattern, "/"), nil); err != nil {
		return nil, err
	}
	slices.SortFunc(s.found, compareNaturally)
	var files []string
	for _, name := range slices.Compact(s.found) {
		if path.Base(name) != "_SUCCESS" { // Spark and Hadoop leave it beside their parts.
			files = append(files, filepath.Join(root, filepath.FromSlash(name)))
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s matches no files", location)
	}
	return files, nil
}

// open lends use the file's bytes, and names the file in any error.
func (f *tableFile) open(use func(*io.SectionReader) error) error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := use(io.NewSectionReader(file, 0, info.Size())); err != nil {
		return fmt.Errorf("%s: %w", f.path, explainTable(err))
	}
	return nil
}

// explainTable words an early end, and suggests a name for a column that is not there.
func explainTable(err error) error {
	if missing, ok := errors.AsType[*table.NoColumnError](err); ok {
		return fmt.Errorf("%w%s", err, schema.Suggest(missing.Name, missing.Names))
	}
	return explainEOF(err)
}

func (f *tableFile) content(data *io.SectionReader) (io.Reader, error) {
	if f.unpack == nil {
		return io.NewSectionReader(data, 0, data.Size()), nil
	}
	return f.unpack(data)
}

// firstBytes gives enough of a file to tell its format by.
func firstBytes(data io.ReaderAt) []byte {
	start := make([]byte, 16)
	n, _ := data.ReadAt(start, 0) // Reading the file reports any fault.
	return start[:n]
}

func gunzipFile(data *io.SectionReader) (io.Reader, error) {
	return gunzip(io.NewSectionReader(data, 0, data.Size()))
}

// record is one row as its file holds it.
type record struct {
	file int
	table.Span
	data []byte
}

// readRecords reads files in order. A record's data lasts until the next one is asked for.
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
	return f.open(func(data *io.SectionReader) error {
		content, err := f.content(data)
		if err != nil {
			return err
		}
		content = bufio.NewReaderSize(interruptible{ctx, content}, 64<<10)
		kept := &recorder{Reader: content}
		for span, err := range f.format.Split(kept) {
			if err != nil || !yield(span, kept.take(span)) {
				return err
			}
		}
		_, err = io.Copy(io.Discard, content) // gzip checks its sum at the end.
		return err
	})
}

// recorder keeps what has been read through it since the last record.
type recorder struct {
	io.Reader
	kept  bytes.Buffer
	start int64 // of kept, in the content
}

func (r *recorder) Read(p []byte) (int, error) {
	if r.kept.Len() > table.MaxRecordBytes+1<<20 {
		return 0, table.ErrLongRecord
	}
	n, err := r.Reader.Read(p)
	r.kept.Write(p[:n])
	return n, err
}

func (r *recorder) take(span table.Span) []byte {
	r.kept.Next(int(span.Start - r.start))
	r.start = span.Start + int64(span.Size)
	return r.kept.Next(int(span.Size))
}
