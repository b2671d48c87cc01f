package source

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type command struct {
	Run    []string       `spec:"run,required" doc:"The program and its arguments. No shell is involved."`
	Fields []commandField `spec:"fields,required" doc:"What it writes to stdout for each sample, in this order, as .npy records."`
	Dir    schema.Path    `spec:"dir" doc:"The folder that it runs in. The default is that of the spec."`
}

type commandField struct {
	schema.Place
	Name  string           `spec:"name,required" doc:"The field's name."`
	Shape schema.List[int] `spec:"shape" default:"[]" min:"1" doc:"Shape of one sample's tensor."`
	DType tensor.DType     `spec:"dtype" default:"float32" doc:"Type of its elements."`
}

func (c *command) Open(env Env) Source {
	s := &commandSource{run: c.Run, dir: c.folder(env.Place), seed: env.Seed, info: Info{Len: Unknown}}
	ok := true
	refuse := func(at schema.Place, format string, args ...any) {
		env.Faults.Errorf(at, format, args...)
		ok = false
	}
	if err := s.findProgram(); err != nil {
		refuse(env.Place.At("run"), "%v", err)
	}
	if len(c.Fields) == 0 {
		refuse(env.Place.At("fields"), "command needs a field, such as [{name: x, shape: [8], dtype: float32}]")
	}
	for _, f := range c.Fields {
		t := tensor.Type{DType: f.DType, Shape: tensor.Shape(f.Shape)}
		if sample.Index(s.info.Fields, f.Name) >= 0 {
			refuse(f.At("name"), "there are two fields named %q", f.Name)
		} else if err := checkSample(t); err != nil {
			refuse(f.At("shape"), "field %q: %v", f.Name, err)
		}
		s.info.Fields = append(s.info.Fields, sample.Field{Name: f.Name, Type: t})
	}
	if !ok {
		return nil
	}
	env.Place.Record("dir", s.dir)
	s.info.Paths = s.files()
	return s
}

// folder follows the rule for paths: run's start at the file that they were written in, or else at the working directory.
func (c *command) folder(at schema.Place) string {
	if c.Dir != "" {
		return string(c.Dir)
	}
	dir, file := ".", at.At("run").Position().File
	if _, err := os.Stat(file); err == nil {
		dir = filepath.Dir(file)
	}
	if absolute, err := filepath.Abs(dir); err == nil {
		return absolute
	}
	return dir
}

// commandSource is a Stream whose record is the values of each field in turn. It is its own reader.
type commandSource struct {
	info    Info
	run     []string
	program string
	dir     string
	seed    int64
}

func (s *commandSource) findProgram() (err error) {
	if len(s.run) == 0 {
		return fmt.Errorf("run needs a program, such as %s", runExample)
	}
	if info, err := os.Stat(s.dir); err != nil || !info.IsDir() {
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
func (s *commandSource) files() []string {
	files := []string{s.program}
	for _, argument := range s.run[1:] {
		if !filepath.IsAbs(argument) {
			argument = filepath.Join(s.dir, argument)
		}
		if info, err := os.Stat(argument); err == nil && info.Mode().IsRegular() {
			files = append(files, argument)
		}
	}
	return files
}

const runExample = "[python3, generator.py]"

func (s *commandSource) Info() Info                                { return s.info }
func (s *commandSource) NewReader(context.Context) (Reader, error) { return s, nil }
func (s *commandSource) Close() error                              { return nil }

func (s *commandSource) Read(at Address, into *sample.Sample) error {
	values := at.Record
	for i, f := range s.info.Fields {
		if !into.Fields[i].Unwanted {
			copy(into.Fields[i].Make(f.Type).Data, values)
		}
		values = values[f.Type.Bytes():]
	}
	return nil
}
