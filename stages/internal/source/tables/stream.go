package tables

import (
	"context"
	"encoding/binary"
	"io"
	"iter"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// tableStream is a tableSource whose files are too large to be unpacked for random access.
// Each record is prefixed with its file's number and its own, as two uint32 values, so that errors can name it.
type tableStream struct{ *tableSource }

func (s tableStream) Scan(ctx context.Context, _ int) (source.Scanner, error) {
	next, stop := iter.Pull2(readAllRecords(ctx, s.files))
	return tableScanner{next, stop}, nil
}

type tableScanner struct {
	next func() (record, error, bool)
	stop func()
}

func (s tableScanner) Next(buffer []byte) ([]byte, error) {
	rec, err, ok := s.next()
	if !ok {
		return buffer, io.EOF
	}
	return appendRecord(buffer, rec), err
}

func appendRecord(buffer []byte, rec record) []byte {
	buffer = binary.LittleEndian.AppendUint32(buffer, uint32(rec.file))
	buffer = binary.LittleEndian.AppendUint32(buffer, rec.span.Number)
	return append(buffer, rec.data...)
}

func (s tableScanner) Close() error {
	s.stop()
	return nil
}

func (s tableStream) NewReader(ctx context.Context) (source.Reader, error) {
	return streamReader{s.newRowReader(ctx)}, nil
}

type streamReader struct{ rows *rowReader }

func (streamReader) Close() error { return nil }

func (r streamReader) Read(at source.Address, into *sample.Sample) error {
	file, number := binary.LittleEndian.Uint32(at.Record), binary.LittleEndian.Uint32(at.Record[4:])
	return r.rows.read(record{int(file), table.Span{Number: number}, at.Record[8:]}, into)
}
