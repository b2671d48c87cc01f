// Package webdataset reads WebDataset tars, in which consecutive files whose names agree up to the first dot form a sample.
package webdataset

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/table"
)

// block is the size that a tar pads each file to.
const block = 512

// Format is the table.Format whose columns are the files with these extensions. A column EXTENSION#KEY is the
// value of that key in a JSON file.
type Format []string

func (Format) Split(content io.Reader) iter.Seq2[table.Span, error] {
	return func(yield func(table.Span, error) bool) {
		var sample table.Span
		var key string
		for m, err := range members(content) {
			if err == nil && m.key != key {
				if sample.Number > 0 && !yield(sample, nil) {
					return
				}
				key, sample = m.key, table.Span{Start: m.header, Number: sample.Number + 1}
			}
			if err == nil && m.end-sample.Start > table.MaxRecordBytes {
				err = table.ErrLongRecord
			}
			if err != nil {
				yield(sample, err)
				return
			}
			sample.Size = int32(m.end - sample.Start)
		}
		if sample.Number > 0 {
			yield(sample, nil)
		}
	}
}

func (f Format) Parse(record []byte, row *table.Row) error {
	row.Reset(len(f))
	var key string
	var extensions []string
	for m, err := range members(io.MultiReader(bytes.NewReader(record), bytes.NewReader(trailer[:]))) {
		if err != nil {
			return err
		}
		key, extensions = m.key, append(extensions, m.extension)
		for i, wanted := range f {
			extension, jsonKey, isJSON := strings.Cut(wanted, "#")
			switch {
			case !strings.EqualFold(extension, m.extension) || m.end > int64(len(record)):
			case !isJSON:
				row.Add(i, table.Cell{Kind: table.Bytes, Data: record[m.start:m.end]})
			default:
				if row.Columns[i], err = appendJSON(row.Columns[i], record[m.start:m.end], jsonKey); err != nil {
					return fmt.Errorf("%q: %w", m.key+"."+m.extension, err)
				}
			}
		}
	}
	for _, wanted := range f {
		wanted, _, _ = strings.Cut(wanted, "#")
		if !slices.ContainsFunc(extensions, func(extension string) bool { return strings.EqualFold(extension, wanted) }) {
			return fmt.Errorf("%q: %w", key, &table.NoColumnError{
				Noun: "file next to it with the extension", Name: wanted, Names: extensions,
				Advice: "if the tar has that file elsewhere, pack it again with tar --sort=name, so that each sample's files lie together",
			})
		}
	}
	return nil
}

// trailer pads a record, and ends it as a tar.
var trailer [3 * block]byte

// member is a file of a sample.
type member struct {
	key, extension     string
	header, start, end int64
}

// members lists the files of a tar. It skips folders, and files that are hidden or have no extension.
func members(content io.Reader) iter.Seq2[member, error] {
	return func(yield func(member, error) bool) {
		c := &positionReader{Reader: content}
		archive := tar.NewReader(c)
		for header := int64(0); ; {
			h, err := archive.Next()
			if err != nil {
				if err = explain(err, header, c.position); err != nil {
					yield(member{}, err)
				}
				return
			}
			m := member{header: header, start: c.position, end: c.position}
			if h.Typeflag == tar.TypeReg {
				m.end += min(h.Size, table.MaxRecordBytes+1)
			}
			header = (m.end + block - 1) / block * block
			folder, name := path.Split(h.Name)
			stem, extension, dotted := strings.Cut(name, ".")
			if m.key, m.extension = folder+stem, extension; stem == "" || !dotted || h.Typeflag == tar.TypeDir {
				continue
			}
			if err = checkPlain(h); !yield(m, err) || err != nil {
				return
			}
		}
	}
}

// explain rewords an error that occurred at position, while reading the header at the offset header.
// It returns nil if the archive ended properly.
func explain(err error, header, position int64) error {
	switch {
	case errors.Is(err, io.EOF) && position > header:
		return nil
	case errors.Is(err, io.EOF): // Package tar accepts an archive without the zeros that end it.
		return io.ErrUnexpectedEOF
	case header == 0 && (errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF)):
		return errors.New("this is not a tar file, plain or gzipped")
	case errors.Is(err, tar.ErrHeader):
		return fmt.Errorf("the file is damaged at byte %d", header)
	}
	return err
}

// checkPlain refuses a file whose bytes do not follow its header as they are.
func checkPlain(h *tar.Header) error {
	plain := h.Typeflag == tar.TypeReg
	for key := range h.PAXRecords {
		plain = plain && !strings.HasPrefix(key, "GNU.sparse.")
	}
	if !plain {
		return fmt.Errorf("%q is a link or a sparse file; pack it with tar --dereference --hard-dereference, and without --sparse", h.Name)
	}
	return nil
}

// positionReader tracks its position in a stream.
type positionReader struct {
	io.Reader
	position int64
}

func (c *positionReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.position += int64(n)
	return n, err
}

// Seek lets package tar skip a file's bytes. Where it fails, tar reads them.
func (c *positionReader) Seek(offset int64, whence int) (_ int64, err error) {
	seeker, ok := c.Reader.(io.Seeker)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	c.position, err = seeker.Seek(offset, whence)
	return c.position, err
}
