package cachefile

import (
	"bufio"
	"context"
	"encoding/binary"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Writer writes a cache file, which appears at its path only once it is complete.
type Writer struct {
	file    *storage.PendingFile
	out     *bufio.Writer // keeps its first error for Flush
	size    int64
	entries []Entry
	record  []byte
}

// Create starts a file. Close it, whether or not it was committed.
func Create(ctx context.Context, path string, fingerprint Fingerprint) (*Writer, error) {
	if err := CheckPath(ctx, path); err != nil {
		return nil, err
	}
	file, err := storage.CreateLocked(ctx, path, 0o600)
	if err != nil {
		return nil, err
	}
	w := &Writer{file: file, out: bufio.NewWriterSize(file, 1<<20), size: int64(header)}
	_, _ = w.out.WriteString(magic + string(fingerprint[:]))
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
	if err := w.out.Flush(); err != nil {
		return nil, err
	}
	return w.entries, w.file.Commit()
}

// Close removes a file that was not committed.
func (w *Writer) Close() { w.file.Discard() }
