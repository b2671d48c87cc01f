// Package parquet turns the wanted columns of a Parquet file into records, one for each row.
//
// A row cannot be read without decoding a whole page of each column, so a file is only ever read in order.
package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
)

// Reader gives a file's rows as the content that Format reads.
type Reader struct {
	file    *parquet.File
	data    *io.SectionReader
	fields  []field            // one for each wanted column
	columns []*column          // all that the fields read
	groups  []parquet.RowGroup // yet to be started
	left    int64              // rows of the current group
	record  []byte
	unread  bytes.Buffer
}

// Column is a column that is to be read.
type Column struct {
	Name   string
	OrPath bool // whether a {bytes, path} structure gives its path where it has no bytes
}

// Open reads a file's footer, and finds the wanted columns among its own and those of its partitions.
func Open(data *io.SectionReader, wanted []Column, partitions []Partition) (_ *Reader, err error) {
	defer recoverAsError(&err)
	file, all, err := openFile(data)
	if err != nil {
		return nil, err
	}
	r := &Reader{file: file, data: data, groups: file.RowGroups(), fields: make([]field, len(wanted))}
	for i := range wanted {
		if r.fields[i], err = r.findColumn(wanted[i], all, partitions); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Names lists a file's own columns.
func Names(data *io.SectionReader) (_ []string, err error) {
	defer recoverAsError(&err)
	_, all, err := openFile(data)
	return all.names, err
}

func openFile(data *io.SectionReader) (*parquet.File, leaves, error) {
	if err := checkFooter(data); err != nil {
		return nil, leaves{}, err
	}
	file, err := parquet.OpenFile(data, data.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, leaves{}, damaged(err)
	}
	all, err := findLeaves(file)
	return file, all, err
}

// Len is the number of rows that the footer declares.
func (r *Reader) Len() int {
	rows := 0
	for _, group := range r.file.RowGroups() {
		rows += int(min(max(group.NumRows(), 0), 1<<40))
	}
	return rows
}

// IsList reports whether a wanted column holds a list in each row. Lists of lists are flattened.
func (r *Reader) IsList(column int) bool {
	values := r.fields[column].values
	return values != nil && values.leaf.MaxRepetitionLevel() > 0
}

func (r *Reader) Read(p []byte) (_ int, err error) {
	defer recoverAsError(&err)
	for r.unread.Len() < len(p) && err == nil {
		err = r.nextRow()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	return r.unread.Read(p)
}

func (r *Reader) nextRow() error {
	for r.left <= 0 {
		if err := r.nextGroup(); err != nil {
			return err
		}
	}
	r.left--
	r.record = append(r.record[:0], make([]byte, lengthBytes)...)
	for _, f := range r.fields {
		var err error
		if r.record, err = f.appendRow(r.record); err != nil {
			return fmt.Errorf("column %q: %w", f.values.name, err)
		}
	}
	binary.LittleEndian.PutUint32(r.record, uint32(len(r.record)-lengthBytes))
	r.unread.Write(r.record)
	return nil
}

func (r *Reader) nextGroup() error {
	for i := range r.columns {
		if err := r.columns[i].finish(); err != nil {
			return fmt.Errorf("column %q: %w", r.columns[i].name, err)
		}
	}
	if len(r.groups) == 0 {
		return io.EOF
	}
	group, described := r.groups[0], r.file.Metadata().RowGroups[len(r.file.RowGroups())-len(r.groups)]
	r.groups, r.left = r.groups[1:], group.NumRows()
	for i := 0; i < len(r.columns) && r.left > 0; i++ {
		c := r.columns[i]
		if err := checkPages(r.data, &described.Columns[c.leaf.Index()].MetaData); err != nil {
			return fmt.Errorf("column %q: %w", c.name, err)
		}
		c.pages = group.ColumnChunks()[c.leaf.Index()].Pages()
	}
	return nil
}

// damaged does not wrap, so that an io.EOF in the middle of a file is never taken for its end.
func damaged(cause any) error { return fmt.Errorf("the file is damaged: %v", cause) }

// recoverAsError turns a panic into an error. parquet-go panics on some damaged files.
func recoverAsError(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(cause)
	}
}
