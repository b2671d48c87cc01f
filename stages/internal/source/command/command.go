package command

import (
	"context"
	"encoding/binary"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

type options struct {
	Run    []string       `spec:"run,required" doc:"The program and its arguments. No shell is involved."`
	Fields []commandField `spec:"fields,required" doc:"What it writes to stdout for each sample, in this order, as .npy records."`
	Dir    schema.Path    `spec:"dir" doc:"The folder that it runs in. The default is that of the spec."`
}

type commandField struct {
	Place schema.Place
	Name  string           `spec:"name,required" doc:"The field's name."`
	Shape schema.List[int] `spec:"shape" default:"[]" min:"-1" doc:"Shape of one sample's tensor, with -1 for an axis whose length varies."`
	DType tensor.DType     `spec:"dtype" default:"float32" doc:"Type of its elements."`
}

func (c *options) Open(env source.Env) source.Source {
	s := &commandSource{run: c.Run, dir: c.folder(env.Context, env.Place), seed: env.Seed, info: source.Info{Len: source.Unknown}}
	ok := true
	refuse := func(at schema.Place, format string, args ...any) {
		env.Faults.Errorf(at, format, args...)
		ok = false
	}
	if err := s.findProgram(env.Context); err != nil {
		refuse(env.Place.At("run"), "%v", err)
	}
	if len(c.Fields) == 0 {
		refuse(env.Place.At("fields"), "command needs a field, such as [{name: x, shape: [8], dtype: float32}]")
	}
	for _, f := range c.Fields {
		t := tensor.Type{DType: f.DType, Shape: tensor.Shape(f.Shape)}
		if sample.Index(s.info.Fields, f.Name) >= 0 {
			refuse(f.Place.At("name"), "there are two fields named %q", f.Name)
		} else if slices.Contains(t.Shape, 0) {
			refuse(f.Place.At("shape"), "field %q: each axis needs a length of 1 or more, or -1 if it varies", f.Name)
		} else if err := source.CheckSampleSize(t); err != nil {
			refuse(f.Place.At("shape"), "field %q: %v", f.Name, err)
		}
		s.info.Fields = append(s.info.Fields, sample.Field{Name: f.Name, Type: t})
	}
	if !ok {
		return nil
	}
	env.Place.Record("dir", s.dir)
	s.info.Paths = s.files(env.Context)
	return s
}

// folder returns the folder that the program runs in. As for any relative path in a spec, the default is the folder of
// the file in which `run` was written, or the working directory if it was given on the command line.
func (c *options) folder(ctx context.Context, at schema.Place) string {
	if c.Dir != "" {
		return string(c.Dir)
	}
	dir, file := ".", at.At("run").Position().File
	if _, err := storage.Stat(ctx, file); err == nil {
		dir = filepath.Dir(file)
	}
	if absolute, err := filepath.Abs(dir); err == nil {
		return absolute
	}
	return dir
}

// commandSource is a Stream whose record has, for each field in turn, the length of each axis that varies, as a uint32,
// and then the values.
type commandSource struct {
	info    source.Info
	run     []string
	program string
	dir     string
	seed    int64
}

func (s *commandSource) findProgram(ctx context.Context) (err error) {
	if len(s.run) == 0 {
		return fmt.Errorf("run needs a program, such as %s", runExample)
	}
	if info, err := storage.Stat(ctx, s.dir); err != nil || !info.IsDir() {
		return fmt.Errorf("there is no folder %s to run it in", s.dir)
	}
	name := s.run[0]
	if filepath.Base(name) != name && !filepath.IsAbs(name) {
		name = filepath.Join(s.dir, name)
	}
	if s.program, err = exec.LookPath(name); err != nil {
		return fmt.Errorf("%w; no shell is involved, so list the program and each argument apart, as in %s", err, runExample)
	}
	return nil
}

// files lists the program and the arguments that name files, so that a cache is rebuilt when a script changes.
func (s *commandSource) files(ctx context.Context) []string {
	files := []string{s.program}
	for _, argument := range s.run[1:] {
		if !filepath.IsAbs(argument) {
			argument = filepath.Join(s.dir, argument)
		}
		if info, err := storage.Stat(ctx, argument); err == nil && info.Mode().IsRegular() {
			files = append(files, argument)
		}
	}
	return files
}

const runExample = "[python3, generator.py]"

func (s *commandSource) Info() source.Info { return s.info }

func (s *commandSource) NewReader(context.Context) (source.Reader, error) {
	return &recordReader{fields: s.info.Fields, shapes: make([]sample.Shapes, len(s.info.Fields))}, nil
}

type recordReader struct {
	fields []sample.Field
	shapes []sample.Shapes // by field
	shape  tensor.Shape    // scratch
}

func (r *recordReader) Close() error { return nil }

func (r *recordReader) Read(at source.Address, into *sample.Sample) error {
	record := at.Record
	for i, f := range r.fields {
		t := f.Type
		if !t.Shape.Known() {
			r.shape = append(r.shape[:0], t.Shape...)
			for axis, n := range r.shape {
				if n == tensor.Unknown {
					r.shape[axis], record = int(binary.LittleEndian.Uint32(record)), record[4:]
				}
			}
			t.Shape = r.shapes[i].Keep(r.shape)
		}
		if !into.Fields[i].Unwanted {
			copy(into.Fields[i].Make(t).Data, record)
		}
		record = record[t.Bytes():]
	}
	return nil
}
