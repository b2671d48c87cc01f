// Package tfrecord reads TFRecord files of tf.train.Example messages, and frames records of any kind.
package tfrecord

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"math/bits"

	"github.com/pipe/pipe/internal/format/table"
)

// A record is its length in 8 bytes, the length's checksum, the data, and the data's checksum.
const (
	headBytes = 8 + sumBytes
	sumBytes  = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum is TensorFlow's masked CRC-32C.
func checksum(data []byte) uint32 {
	return bits.RotateLeft32(crc32.Checksum(data, castagnoli), -15) + 0xa282ead8
}

// Frame gives the record that holds data.
func Frame(data []byte) []byte {
	record := binary.LittleEndian.AppendUint64(make([]byte, 0, headBytes+len(data)+sumBytes), uint64(len(data)))
	record = binary.LittleEndian.AppendUint32(record, checksum(record))
	return binary.LittleEndian.AppendUint32(append(record, data...), checksum(data))
}

// Sniff reports whether a file starts with a record. Its first bytes alone can look like anything, even gzip.
func Sniff(start []byte) bool {
	return len(start) >= headBytes && checksum(start[:8]) == binary.LittleEndian.Uint32(start[8:])
}

// Feature is a feature that is to be read.
type Feature struct {
	Key      string
	Optional bool // whether a record that lacks it, or has no value in it, gives a Null
}

// Format is the table.Format whose columns are these features.
type Format []Feature

// Split verifies each length, and leaves the data's checksum to Parse.
func (Format) Split(content io.Reader) iter.Seq2[table.Span, error] {
	return func(yield func(table.Span, error) bool) {
		var head [headBytes]byte
		for span := (table.Span{Number: 1}); ; span.Number++ {
			_, err := io.ReadFull(content, head[:])
			if errors.Is(err, io.EOF) {
				return
			}
			if errors.Is(err, io.ErrUnexpectedEOF) && span.Number == 1 {
				err = errors.New("the file is cut off, or is not a TFRecord file")
			}
			if err == nil {
				span.Start += int64(span.Size) + headBytes
				span.Size, err = skipData(content, head[:], span.Number == 1)
			}
			if err != nil {
				yield(span, fmt.Errorf("record %d: %w", span.Number, err))
				return
			}
			if !yield(span, nil) {
				return
			}
		}
	}
}

// skipData moves past the data that follows head, and gives its size with its checksum.
func skipData(content io.Reader, head []byte, first bool) (int32, error) {
	length := binary.LittleEndian.Uint64(head)
	switch sound := Sniff(head); {
	case !sound && first:
		return 0, errors.New("this is not a TFRecord file, plain or gzipped")
	case !sound:
		return 0, errors.New("the file is damaged: the checksum of a length does not match")
	case length > table.MaxRecordBytes:
		return 0, table.ErrLongRecord
	}
	size := int64(length) + sumBytes
	left := size
	if seeker, ok := content.(io.Seeker); ok { // Reading the last byte shows that all are there.
		if _, err := seeker.Seek(size-1, io.SeekCurrent); err != nil {
			return 0, err
		}
		left = 1
	}
	_, err := io.CopyN(io.Discard, content, left)
	return int32(size), err
}

func (f Format) Parse(record []byte, row *table.Row) error {
	end := len(record) - sumBytes
	if end < 0 || checksum(record[:end]) != binary.LittleEndian.Uint32(record[end:]) {
		return errors.New("the record is damaged: its checksum does not match")
	}
	return f.parseExample(record[:end], row)
}
