package arrays

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

type options struct {
	Fields schema.Map[schema.Path] `spec:"fields,bare,required" doc:"Each field's file: .npy, file.npz#key, file.safetensors#key or IDX, gzipped or not."`
	source.FileOptions
}

// ForInputs reads new arrays, from one file for each field.
func ForInputs(in source.Inputs) source.Options {
	return &options{Fields: source.Entries(in, func(_ sample.Field, paths source.Paths) schema.Path { return paths[0] })}
}

func (o *options) Open(env source.Env) source.Source {
	if len(o.Fields) == 0 {
		env.Faults.Errorf(env.Place, "arrays needs a field, such as {x: data.npy}")
		return nil
	}
	s := &arraySource{info: source.Info{SkipErrors: o.SkipsErrors()}}
	for _, f := range o.Fields {
		if err := s.add(env.Context, f.Name, string(f.Value)); err != nil {
			env.Faults.Errorf(env.Place.At("fields").At(f.Name), "%v", err)
		}
	}
	if len(s.arrays) < len(o.Fields) {
		return nil
	}
	return s
}

type arraySource struct {
	info   source.Info
	arrays []*array
}

func (s *arraySource) add(ctx context.Context, field, path string) error {
	a, err := openArray(ctx, path)
	if err != nil {
		return err
	}
	if len(s.arrays) > 0 && a.typ.Shape[0] != s.info.Len {
		return fmt.Errorf("field %q has %d samples but %q has %d; the first axis of every array is the sample",
			field, a.typ.Shape[0], s.info.Fields[0].Name, s.info.Len)
	}
	s.arrays = append(s.arrays, a)
	s.info.Len = a.typ.Shape[0]
	s.info.Paths, s.info.Remote = append(s.info.Paths, path), s.info.Remote || a.onDemand() && storage.IsRemote(a.path)
	s.info.Fields = append(s.info.Fields, sample.Field{Name: field, Type: a.row()})
	return nil
}

func (s *arraySource) Info() source.Info { return s.info }

func (s *arraySource) Fetch(_ context.Context, p *storage.Prefetcher, index int, wanted []bool) {
	for i, a := range s.arrays {
		if size := int64(a.row().Bytes()); a.onDemand() && (wanted == nil || wanted[i]) {
			p.Add(a.path, a.offset+int64(index)*size, size)
		}
	}
}

func (s *arraySource) NewReader(ctx context.Context) (source.Reader, error) {
	r := &arrayReader{arrays: s.arrays, columns: make([]column, len(s.arrays))}
	for i, a := range s.arrays {
		var err error
		if a.onDemand() {
			r.columns[i].file, err = storage.Open(ctx, a.path)
		} else {
			r.columns[i].loaded, err = a.load(ctx)
		}
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	return r, nil
}

type arrayReader struct {
	arrays  []*array
	columns []column
}

// column is where one array's rows come from: a file or memory.
type column struct {
	file   storage.File
	loaded tensor.Tensor
}

func (r *arrayReader) Read(at source.Address, into *sample.Sample) error {
	for i, a := range r.arrays {
		switch buffer, c := &into.Fields[i], &r.columns[i]; {
		case buffer.Unwanted:
		case !c.file.IsOpen():
			buffer.Borrow(c.loaded.Row(at.Index))
		default:
			row, start := buffer.Make(a.row()).Data, time.Now()
			if _, err := c.file.ReadAt(row, a.offset+int64(at.Index)*int64(len(row))); err != nil {
				return fmt.Errorf("%s: %w", a.name, source.ExplainEOF(err))
			}
			into.NoteRead(start, len(row))
			a.toLittleEndian(row)
		}
	}
	return nil
}

func (r *arrayReader) Close() error {
	var err error
	for _, c := range r.columns {
		err = errors.Join(err, c.file.Close())
	}
	return err
}
