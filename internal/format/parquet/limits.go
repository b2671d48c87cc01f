package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// parquet-go allocates whatever a file claims to need, and running out of memory cannot be caught.
// So the claims are checked here first.

const (
	magic          = "PAR1"
	maxFooterBytes = 256 << 20
	maxPageBytes   = 1 << 30
	maxPageValues  = 1 << 27
)

func checkFooter(data *io.SectionReader) error {
	var start [len(magic)]byte
	var end [4 + len(magic)]byte
	_, _ = data.ReadAt(start[:], 0) // What cannot be read does not match.
	_, _ = data.ReadAt(end[:], data.Size()-int64(len(end)))
	size := int64(binary.LittleEndian.Uint32(end[:]))
	switch {
	case string(start[:]) == "PARE":
		return errors.New("the file is encrypted; save a copy that is not")
	case string(start[:]) != magic:
		return errors.New("this is not a Parquet file")
	case string(end[4:]) != magic:
		return errors.New("the file is cut off: it has no footer")
	case size > min(data.Size()-int64(len(end)), maxFooterBytes):
		return errors.New("the file is damaged, or its footer is over the limit of 256 MiB")
	}
	// Skipping every field shows that each list and string is as long as it says.
	_, err := decode(io.NewSectionReader(data, data.Size()-int64(len(end))-size, size), new(struct{}))
	return err
}

// pageHeader is the part of a page's header that determines how much memory is allocated.
type pageHeader struct {
	Unpacked   int32      `thrift:"2,required"`
	Packed     int32      `thrift:"3,required"`
	Data       pageValues `thrift:"5,optional"`
	Dictionary pageValues `thrift:"7,optional"`
	DataV2     pageValues `thrift:"8,optional"`
}

type pageValues struct {
	Count int32 `thrift:"1,required"`
}

// checkPages walks through the headers of a column's pages in one row group.
func checkPages(data *io.SectionReader, chunk *format.ColumnMetaData) error {
	at := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		at = chunk.DictionaryPageOffset
	}
	if at < 0 || chunk.TotalCompressedSize > data.Size()-at {
		return damaged("the column lies outside it")
	}
	for end := at + chunk.TotalCompressedSize; at < end; {
		var h pageHeader
		size, err := decode(io.NewSectionReader(data, at, end-at), &h)
		if err != nil {
			return err
		}
		if at += size + int64(h.Packed); h.Packed < 0 || at > end {
			return damaged("a page lies outside its column")
		}
		if h.Unpacked > maxPageBytes || max(h.Data.Count, h.Dictionary.Count, h.DataV2.Count) > maxPageValues {
			return errors.New("a page is over the limit of 1 GiB or of 134 million values; save the file with smaller row groups")
		}
	}
	return nil
}

// decode reads a Thrift structure, and gives its size.
func decode(r *io.SectionReader, into any) (int64, error) {
	buffered := bufio.NewReader(r)
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(buffered)).Decode(into); err != nil {
		return 0, damaged(err)
	}
	at, err := r.Seek(0, io.SeekCurrent)
	return at - int64(buffered.Buffered()), err
}
