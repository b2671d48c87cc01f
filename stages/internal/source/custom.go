package source

import (
	"context"
	"errors"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Indexed is a source from outside, which gives any sample by its number.
type Indexed interface {
	Describe() (fields []sample.Field, count int, err error)
	Read(index int, fields []tensor.Tensor) error
}

// NewCustom makes a source whose options are those of T, and on_error.
func NewCustom[T Indexed]() Options { return new(custom[T]) }

type custom[T Indexed] struct {
	Own T `spec:",inline"`
	FileOptions
}

func (c *custom[T]) Open(env Env) Source {
	fields, count, err := c.Own.Describe()
	if err == nil && (len(fields) == 0 || count < 1) {
		err = errors.New("the source has no fields, or no samples")
	}
	for _, field := range fields {
		if err == nil {
			err = checkSample(field.Type)
		}
	}
	if err != nil {
		env.Faults.Errorf(env.Place, "%v", err)
		return nil
	}
	return &indexed{own: c.Own, info: Info{Fields: fields, Len: count, SkipErrors: c.skips()}}
}

// indexed is both the source and, with tensors of its own, each reader.
type indexed struct {
	own     Indexed
	info    Info
	tensors []tensor.Tensor
}

func (s *indexed) Info() Info   { return s.info }
func (s *indexed) Close() error { return nil }

func (s *indexed) NewReader(context.Context) (Reader, error) {
	return &indexed{s.own, s.info, make([]tensor.Tensor, len(s.info.Fields))}, nil
}

func (s *indexed) Read(at Address, into *sample.Sample) error {
	for i, field := range s.info.Fields {
		s.tensors[i] = into.Fields[i].Make(field.Type)
	}
	return s.own.Read(at.Index, s.tensors)
}
