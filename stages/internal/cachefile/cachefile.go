// Package cachefile stores the samples of a cache stage on disk, to be read back in any order.
//
// A file holds a magic string, a Fingerprint, a record for each sample, a table of Entry, the number of entries, and
// the table's checksum. A record holds each field's axes and then its values, padded to 8 bytes.
// All numbers are little-endian.
package cachefile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

const (
	family  = "pipe cache "
	magic   = family + "0001\n" // the number is the version of the layout
	word    = 8
	header  = len(magic) + len(Fingerprint{})
	trailer = 2 * word
)

// Fingerprint is a hash of everything that the cached samples depend on.
type Fingerprint [32]byte

// Entry describes one record.
type Entry struct {
	Element      int64 // the position in the pass of the sample, or of its batch
	Index, Pass  int64
	Offset, Size int64
	Checksum     int64
}

func checksum(data []byte) int64 { return int64(crc32.ChecksumIEEE(data)) }

func padded(n int) int { return (n + word - 1) &^ (word - 1) }

// CheckPath refuses a path that holds anything but a cache, since a cache that is out of date gets replaced.
func CheckPath(ctx context.Context, path string) error {
	info, err := storage.Stat(ctx, path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a file; name a file for the cache", path)
	}
	return storage.View(ctx, path, func(file *io.SectionReader) error {
		start, err := io.ReadAll(io.LimitReader(file, int64(len(family))))
		if err == nil && !strings.HasPrefix(family, string(start)) {
			return fmt.Errorf("%s exists and is not a cache, so it will not be replaced; name another file", path)
		}
		return err
	})
}

// ReadTable lists a file's records. It reports false if there is no whole file with this fingerprint.
func ReadTable(ctx context.Context, path string, fingerprint Fingerprint) (entries []Entry, ok bool) {
	err := storage.View(ctx, path, func(file *io.SectionReader) error {
		entries, ok = readTable(file, file.Size(), fingerprint)
		return nil
	})
	return entries, ok && err == nil
}

func readTable(file io.ReaderAt, size int64, fingerprint Fingerprint) ([]Entry, bool) {
	read := func(offset, n int64) []byte {
		data := make([]byte, n)
		if _, err := file.ReadAt(data, offset); err != nil {
			return nil
		}
		return data
	}
	end := read(size-trailer, trailer)
	if size < int64(header+trailer) || end == nil || string(read(0, int64(header))) != magic+string(fingerprint[:]) {
		return nil, false
	}
	count, entrySize := binary.LittleEndian.Uint64(end), int64(binary.Size(Entry{}))
	if count > uint64((size-int64(header+trailer))/entrySize) {
		return nil, false
	}
	start := size - trailer - int64(count)*entrySize
	table, entries := read(start, int64(count)*entrySize), make([]Entry, count)
	if _, err := binary.Decode(table, binary.LittleEndian, entries); err != nil || checksum(table) != int64(binary.LittleEndian.Uint64(end[word:])) {
		return nil, false
	}
	for _, e := range entries {
		if e.Offset < 0 || e.Size < 0 || e.Size > start-e.Offset {
			return nil, false
		}
	}
	return entries, true
}

// Reader reads records on one goroutine.
type Reader struct {
	file   storage.File
	fields []sample.Field
	record sample.Scratch
}

// Open prepares to read samples with these fields.
func Open(ctx context.Context, path string, fields []sample.Field) (*Reader, error) {
	file, err := storage.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	return &Reader{file: file, fields: fields}, nil
}

// Read points a sample's fields at a record's values, which stay valid until the next Read.
func (r *Reader) Read(e *Entry, into *sample.Sample) error {
	record, start := r.record.Bytes(int(e.Size)), time.Now()
	if _, err := r.file.ReadAt(record, e.Offset); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	into.NoteRead(start, len(record))
	if checksum(record) != e.Checksum || !decode(record, r.fields, into) {
		return fmt.Errorf("%s is damaged, or another run has replaced it; delete it, and it will be made again", r.file.Name())
	}
	return nil
}

func decode(record []byte, fields []sample.Field, into *sample.Sample) (ok bool) {
	for i, f := range fields {
		t := f.Type
		if len(record) < word*len(t.Shape) {
			return false
		}
		for axis := range t.Shape {
			if n := int(binary.LittleEndian.Uint64(record)); n != t.Shape[axis] {
				t.Shape = t.Shape.With(axis, n)
			}
			record = record[word:]
		}
		if t.Check() != nil || len(record) < padded(t.Bytes()) {
			return false
		}
		into.Fields[i].Borrow(tensor.Tensor{Type: t, Data: record[:t.Bytes()]})
		record = record[padded(t.Bytes()):]
	}
	return true
}

// Close releases the file.
func (r *Reader) Close() error { return r.file.Close() }
