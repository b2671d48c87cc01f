package tables

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/pipe/pipe/internal/warning"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// Before the run, the fields' types are inferred from the first probeBytes of records. If the records are large, at
// least probeRecords are read, up to maxProbeBytes.
const (
	probeBytes    = 1 << 20
	probeRecords  = 16
	maxProbeBytes = 64 << 20
)

// tableSetup is what differs between the kinds of tableSource.
type tableSetup struct {
	unit   string // what a record is called in messages, such as "line"
	path   schema.Path
	fields []*tableField
	// describe sets a file's format, unpack and rows, from its header or its footer.
	describe func(f *tableFile, data *io.SectionReader) error
	// maxUnpacked is the total size up to which compressed files are unpacked into a temporary file, for random
	// access. Larger ones are streamed.
	maxUnpacked int64
	files       source.FileOptions
	images      source.ImageOptions
}

// columnNames lists the columns that the fields read, in the order of a Row's.
func columnNames(fields []*tableField) []string {
	var names []string
	for _, f := range fields {
		names = append(names, f.columns...)
	}
	return names
}

func (t tableSetup) open(env source.Env) source.Source {
	if len(t.fields) == 0 {
		env.Faults.Errorf(env.Place.At("fields"), "fields is empty; name at least one")
		return nil
	}
	options, ok := t.images.DecoderOptions(env)
	if !ok {
		return nil
	}
	s := &tableSource{unit: t.unit, group: env.Group, fields: t.fields, info: source.Info{Paths: []string{string(t.path)}, SkipErrors: t.files.SkipsErrors()}}
	first := 0
	for _, f := range s.fields {
		f.imageOptions, f.firstColumn, first = options, first, first+len(f.columns)
	}
	records, err := s.openFiles(env.Context, t)
	if err != nil {
		env.Faults.Errorf(env.Place.At("path"), "%v", err)
		return nil
	}
	if !s.probe(env, records) {
		return nil
	}
	s.fillInfo(options)
	if s.streamed {
		return tableStream{s}
	}
	return s
}

// openFiles finds the files and returns their first records. It also counts the samples, if that needs no further reading.
func (s *tableSource) openFiles(ctx context.Context, t tableSetup) ([]record, error) {
	paths, err := listFiles(ctx, string(t.path))
	if err != nil {
		return nil, err
	}
	var packed int64
	for _, path := range paths {
		f := &tableFile{path: path, rows: source.Unknown}
		err := f.view(ctx, func(data *io.SectionReader) error {
			err := t.describe(f, data)
			if f.unpack != nil {
				packed += data.Size()
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if s.files, s.info.Len = append(s.files, f), s.info.Len+f.rows; f.rows == source.Unknown {
			s.info.Len = source.Unknown
		}
	}
	s.streamed = packed > t.maxUnpacked
	return s.firstRecords(ctx)
}

func (s *tableSource) firstRecords(ctx context.Context) ([]record, error) {
	var records []record
	size := 0
	for rec, err := range readRecords(ctx, s.files) {
		if err != nil {
			return nil, err
		}
		if size >= maxProbeBytes || size >= probeBytes && len(records) >= probeRecords {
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
func (s *tableSource) probe(env source.Env, records []record) (ok bool) {
	var row table.Row
	// each tries every record and returns the first error. With on_error: skip, it does so only if all records fail.
	each := func(try func(file string) error) (first error) {
		passed := false
		for _, rec := range records {
			file := s.files[rec.file]
			err := file.format.Parse(rec.data, &row)
			if err == nil {
				err = try(file.path)
			}
			if passed = passed || err == nil; err != nil && first == nil {
				first = s.recordError(rec, err)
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
		p := &fieldProbe{field: f, decoder: picture.NewDecoder(f.imageOptions), values: map[string]bool{}}
		err := each(func(file string) error { return p.observe(env.Context, &row, file) })
		if err = cmp.Or(err, p.chooseType()); err == nil && f.decode != asImage {
			err = each(func(file string) error { return f.read(env.Context, &row, file, nil, &p.buffer) })
		}
		if err != nil {
			env.Faults.Errorf(f.place, "%v", err)
			ok = false
		} else if a, b, found := findNearDuplicates(p.values); found {
			env.Faults.NamedWarnf(warning.SimilarClasses, f.place, "%.60q and %.60q will be two classes of field %q; if they are one, correct the file", a, b, f.output.Name)
		}
	}
	return ok
}

func (s *tableSource) fillInfo(options picture.Options) {
	for _, f := range s.fields {
		s.info.Fields = append(s.info.Fields, f.output)
		if f.skipsMissing {
			s.info.Kept = s.keptRows
		}
	}
	if slices.ContainsFunc(s.fields, func(f *tableField) bool { return f.decode == asImage }) {
		s.info.Decoder = options.JPEG.String()
	}
	s.nameLabels()
}

// nameLabels sets Info.Classes to the classes of the field "label", if they are known yet.
func (s *tableSource) nameLabels() {
	if i := sample.Index(s.info.Fields, "label"); i >= 0 && s.fields[i].classes != nil {
		s.info.Classes = s.fields[i].classes.names
	}
}
