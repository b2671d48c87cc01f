package tables

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/warning"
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
	path   source.Paths
	fields []*tableField
	id     *string // the column that names the samples, if there is one
	// list finds the files. If it is nil, listFiles does.
	list func(ctx context.Context, location string) ([]string, error)
	// names lists the columns of a file, for the fields that have globs.
	names func(f *tableFile, data *io.SectionReader) ([]string, error)
	// describe sets a file's format, unpack and rows, from its header or its footer.
	describe func(f *tableFile, data *io.SectionReader, wanted []wantedColumn) error
	// maxUnpacked is the total size up to which compressed files are unpacked into a temporary file, for random
	// access. Larger ones are streamed.
	maxUnpacked int64
	hasFooter   bool // whether a file is described at its end
	shards      bool // whether the files are of a kind that is made to be read from start to end
	files       source.FileOptions
	images      source.ImageOptions
}

// wantedColumn is one of the columns of a table.Row.
type wantedColumn struct {
	name  string
	field *tableField
}

// layOutRow lists the columns that are read, and tells each field where its own are.
func (s *tableSource) layOutRow() (wanted []wantedColumn) {
	for _, f := range append(slices.Clip(s.fields), s.id) {
		if f == nil {
			continue
		}
		f.firstColumn = len(wanted)
		for _, name := range f.columns {
			wanted = append(wanted, wantedColumn{name, f})
		}
	}
	return wanted
}

func (t tableSetup) open(env source.Env) source.Source {
	if len(t.fields) == 0 {
		env.Faults.Errorf(env.Place.At("fields"), "fields is empty; name at least one")
		return nil
	}
	options, ok := t.images.DecoderOptions(env)
	paths, listed := env.Locations(env.Place.At("path"), t.path)
	if !ok || !listed {
		return nil
	}
	s := &tableSource{unit: t.unit, group: env.Group, fields: t.fields, info: source.Info{Paths: paths, SkipErrors: t.files.SkipsErrors()}}
	if t.id != nil {
		s.id = &tableField{columns: []string{*t.id}, decode: asName}
	}
	for _, f := range s.fields {
		f.imageOptions = options
		if f.channels > 0 {
			f.imageOptions.Channels, f.imageOptions.PaletteAsGrey = f.channels, !holdsClasses(f.output.Name)
		}
	}
	names, err := s.findFiles(env.Context, t)
	if err == nil && !s.resolveFields(env, names) {
		return nil
	}
	var records []record
	if err == nil {
		records, err = s.openFiles(env.Context, t)
	}
	if err == nil {
		err = s.openClasses(env.Context)
	}
	if err != nil {
		env.Faults.Errorf(env.Place.At("path"), "%v", err)
		return nil
	}
	if !s.openTokenizers(env, len(records)) || !s.probe(env, records) {
		return nil
	}
	s.fillInfo(options)
	s.chooseRemoteAccess(env, t.shards)
	if s.streamed {
		return tableStream{s}
	}
	return s
}

// findFiles lists the files. It returns the names of the first one's columns, if any field needs them.
func (s *tableSource) findFiles(ctx context.Context, t tableSetup) (names []string, _ error) {
	if t.list == nil {
		t.list = listFiles
	}
	found := make([][]string, len(s.info.Paths))
	err := storage.Overlap(len(found), func(i int) (err error) {
		found[i], err = t.list(ctx, s.info.Paths[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, paths := range found {
		for _, path := range paths {
			s.files = append(s.files, &tableFile{path: path, location: s.info.Paths[i], rows: source.Unknown})
		}
	}
	s.warmEnds(ctx, t.hasFooter)
	if slices.ContainsFunc(s.fields, (*tableField).needsHeader) {
		err = s.files[0].view(ctx, func(data *io.SectionReader) (err error) {
			names, err = t.names(s.files[0], data)
			return err
		})
	}
	return names, err
}

// resolveFields settles each field's columns and links it to the training set. It reports the fault of each.
func (s *tableSource) resolveFields(env source.Env, names []string) (ok bool) {
	ok = true
	for _, f := range s.fields {
		var err error
		if f.needsHeader() {
			if err = f.expandColumns(names, env.Training); err != nil {
				err = fmt.Errorf("in %s, %w", s.files[0].path, err)
			}
		}
		if err == nil {
			err = f.link(env)
		}
		if err != nil {
			env.Faults.Errorf(f.place, "field %q: %v", f.output.Name, err)
			ok = false
		}
	}
	if ok && env.Training {
		s.warnOfTargetInInput(env)
	}
	return ok
}

// warnOfTargetInInput finds a column of the field label among the columns of a wider field, as "*" would put it there.
func (s *tableSource) warnOfTargetInInput(env source.Env) {
	at := slices.IndexFunc(s.fields, func(f *tableField) bool { return f.output.Name == "label" })
	if at < 0 {
		return
	}
	targets := foldedNames(s.fields[at].columns)
	isTarget := func(name string) bool {
		_, found := targets[foldName(name)]
		return found
	}
	for _, f := range s.fields {
		if i := slices.IndexFunc(f.columns, isTarget); i >= 0 && len(f.columns) > len(s.fields[at].columns) {
			env.Faults.NamedWarnf(warning.TargetInInput, f.place, "field %q has the label's own column %.60q, so a model that reads it is told the answer; remove it, or add it to except", f.output.Name, f.columns[i])
		}
	}
}

// openFiles reads the files' headers and returns their first records. It also counts the samples, if that needs no further reading.
func (s *tableSource) openFiles(ctx context.Context, t tableSetup) ([]record, error) {
	var packed int64
	wanted := s.layOutRow()
	for _, f := range s.files {
		err := f.view(ctx, func(data *io.SectionReader) error {
			err := t.describe(f, data, wanted)
			if f.size = data.Size(); f.unpack != nil {
				packed += data.Size()
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if s.info.Len += f.rows; f.rows == source.Unknown {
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
	each := func(records []record, try func(file string) error) (first error) {
		passed := false
		for _, rec := range records {
			err := s.parse(rec, &row)
			if err == nil {
				err = try(s.files[rec.file].path)
			}
			if storage.IsMachineError(err) {
				return s.recordError(rec, err)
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
	if err := each(records, func(string) error { return nil }); err != nil {
		env.Faults.Errorf(env.Place.At("path"), "%v", err)
		return false
	}
	ok = true
	for _, f := range s.fields {
		p := &fieldProbe{field: f, memory: f.newMemory(), values: map[string]int{}, padded: slices.Contains(env.Padded, f.output.Name)}
		err := each(s.warmImages(env.Context, f, records), func(file string) error { return p.observe(env.Context, &row, file) })
		if err = cmp.Or(err, p.chooseType()); err == nil && f.decode != asImage && f.decode != asTokens {
			err = each(records, func(file string) error { return f.read(env.Context, &row, file, p.memory, &p.buffer) })
		}
		if err != nil {
			env.Faults.Errorf(f.place, "%v", err)
			ok = false
		} else {
			p.warn(env, s.info.Paths[0])
		}
	}
	return ok
}

func (s *tableSource) fillInfo(options picture.Options) {
	s.info.Tokens = map[string]source.Tokens{}
	for _, f := range s.fields {
		s.info.Fields = append(s.info.Fields, f.output)
		if f.tokens != nil {
			s.info.Tokens[f.output.Name] = f.tokens.found
		}
		if f.globbed { // Their order may come from the training set, which a cache file's fingerprint does not cover.
			s.info.Measured = append(s.info.Measured, f.columns)
		}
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
