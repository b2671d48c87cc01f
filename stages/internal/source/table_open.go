package source

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// The records that are looked at before the run are the first probeBytes of them, or probeRecords if they are large.
const (
	probeBytes     = 1 << 20
	probeRecords   = 16
	mostProbeBytes = 64 << 20
)

// tableSetup is what differs between the kinds of tableSource.
type tableSetup struct {
	unit   string
	path   schema.Path
	fields []*tableField
	// describe fills in all but a file's path, from its first bytes or its last.
	describe func(f *tableFile, data *io.SectionReader) error
	// spoolable is the size up to which packed files are unpacked into a temporary one, for random access.
	spoolable int64
	FileOptions
	ImageOptions
}

// columnNames lists the columns that the fields read, in the order of a Row's.
func columnNames(fields []*tableField) []string {
	var names []string
	for _, f := range fields {
		names = append(names, f.columns...)
	}
	return names
}

func (t tableSetup) open(env Env) Source {
	if len(t.fields) == 0 {
		env.Faults.Errorf(env.Place.At("fields"), "fields is empty; name at least one")
		return nil
	}
	options, ok := t.picture(env)
	if !ok {
		return nil
	}
	s := &tableSource{unit: t.unit, fields: t.fields, info: Info{Paths: []string{string(t.path)}, SkipErrors: t.skips()}}
	first := 0
	for _, f := range s.fields {
		f.picture, f.first, first = options, first, first+len(f.columns)
	}
	records, err := s.begin(t)
	if err != nil {
		env.Faults.Errorf(env.Place.At("path"), "%v", err)
		return nil
	}
	if !s.probe(env, records) {
		return nil
	}
	s.describe(options)
	if s.streamed {
		return tableStream{s}
	}
	return s
}

// begin finds the files and gives their first records. It counts the samples if that takes no more reading.
func (s *tableSource) begin(t tableSetup) ([]record, error) {
	paths, err := listFiles(string(t.path))
	if err != nil {
		return nil, err
	}
	var packed int64
	for _, path := range paths {
		f := &tableFile{path: path, rows: Unknown}
		err := f.open(func(data *io.SectionReader) error {
			err := t.describe(f, data)
			if f.unpack != nil {
				packed += data.Size()
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if s.files, s.info.Len = append(s.files, f), s.info.Len+f.rows; f.rows == Unknown {
			s.info.Len = Unknown
		}
	}
	s.streamed = packed > t.spoolable
	return s.firstRecords()
}

func (s *tableSource) firstRecords() ([]record, error) {
	var records []record
	size := 0
	for rec, err := range readRecords(context.Background(), s.files) {
		if err != nil {
			return nil, err
		}
		if size >= mostProbeBytes || size >= probeBytes && len(records) >= probeRecords {
			return records, nil
		}
		rec.data = bytes.Clone(rec.data)
		records, size = append(records, rec), size+len(rec.data)
	}
	if s.info.Len = len(records); s.info.Len == 0 {
		return nil, fmt.Errorf("%s holds no samples", s.info.Paths[0])
	}
	return records, nil
}

// probe finds each field's type from the first records, and reports the first fault of each.
func (s *tableSource) probe(env Env, records []record) (ok bool) {
	var row table.Row
	// each gives the first error that matters: with on_error: skip, only that of all records failing.
	each := func(try func(file string) error) (first error) {
		passed := false
		for _, rec := range records {
			file := s.files[rec.file]
			err := file.format.Parse(rec.data, &row)
			if err == nil {
				err = try(file.path)
			}
			if passed = passed || err == nil; err != nil && first == nil {
				first = s.locate(rec, err)
			}
		}
		if passed && s.info.SkipErrors {
			return nil
		}
		return first
	}
	if err := each(func(string) error { return nil }); err != nil {
		env.Faults.Errorf(env.Place.At("path"), "%v", err)
		return false
	}
	ok = true
	for _, f := range s.fields {
		p := &fieldProbe{tableField: f, decoder: picture.NewDecoder(f.picture), values: map[string]bool{}}
		err := each(func(file string) error { return p.observe(&row, file) })
		if err = cmp.Or(err, p.settle()); err == nil && f.decode != asImage {
			err = each(func(file string) error { return f.read(&row, file, nil, &p.buffer) })
		}
		if err != nil {
			env.Faults.Errorf(f.place, "%v", err)
			ok = false
		} else if a, b, found := findTwins(p.values); found {
			env.Faults.Warnf(f.place, "%.60q and %.60q will be two classes of field %q; if they are one, correct the file", a, b, f.Name)
		}
	}
	return ok
}

func (s *tableSource) describe(options picture.Options) {
	for _, f := range s.fields {
		s.info.Fields = append(s.info.Fields, f.Field)
		if f.skipsGaps {
			s.info.Kept = s.keptRows
		}
	}
	if slices.ContainsFunc(s.fields, func(f *tableField) bool { return f.decode == asImage }) {
		s.info.Decoder = options.JPEG.String()
	}
	s.nameLabels()
}

// nameLabels gives Info the classes of the field "label", so far as they are known.
func (s *tableSource) nameLabels() {
	if i := sample.Index(s.info.Fields, "label"); i >= 0 && s.fields[i].classes != nil {
		s.info.Classes = s.fields[i].classes.names
	}
}
