package cachefile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/pipe/pipe/stages/internal/sample"
)

const partial = ".partial-"

// Owns reports whether a file is the cache at path, or an unfinished copy of it.
func Owns(path, file string) bool { return file == path || strings.HasPrefix(file, path+partial) }

// Writer makes a file beside its path, and moves it there only once it is whole.
type Writer struct {
	path    string
	file    *os.File
	out     *bufio.Writer // keeps its first error for Flush
	size    int64
	entries []Entry
	record  []byte
}

// Create starts a file. Close it, whether or not it was committed.
func Create(path string, stamp Stamp) (*Writer, error) {
	if err := errors.Join(CheckPath(path), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+partial+"*")
	if err != nil {
		return nil, err
	}
	w := &Writer{path: path, file: file, out: bufio.NewWriterSize(file, 1<<20), size: int64(header)}
	_, _ = w.out.WriteString(magic + string(stamp[:]))
	return w, nil
}

// Add appends a sample.
func (w *Writer) Add(element, index, pass int, fields []sample.Buffer) error {
	record := w.record[:0]
	for _, f := range fields {
		for _, n := range f.Shape {
			record = binary.LittleEndian.AppendUint64(record, uint64(n))
		}
		var padding [word]byte
		record = append(append(record, f.Data...), padding[:padded(len(f.Data))-len(f.Data)]...)
	}
	size := int64(len(record))
	w.entries = append(w.entries, Entry{int64(element), int64(index), int64(pass), w.size, size, checksum(record)})
	w.record, w.size = record, w.size+size
	_, err := w.out.Write(record)
	return err
}

// Commit finishes the file, puts it in its place, and gives its table.
func (w *Writer) Commit() ([]Entry, error) {
	table, err := binary.Append(nil, binary.LittleEndian, w.entries)
	if err != nil {
		return nil, err
	}
	_, _ = w.out.Write(table)
	_ = binary.Write(w.out, binary.LittleEndian, [2]int64{int64(len(w.entries)), checksum(table)})
	if err := errors.Join(w.out.Flush(), w.file.Sync(), w.file.Close()); err != nil {
		return nil, err
	}
	return w.entries, os.Rename(w.file.Name(), w.path)
}

// Close removes what is left of a file that was not committed.
func (w *Writer) Close() {
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}
