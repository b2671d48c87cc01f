package source

import (
	"context"
	"errors"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Custom is a source that a Go program defines. It can read any sample by its index.
type Custom interface {
	Describe() (fields []sample.Field, count int, err error)
	Read(index int, fields []tensor.Tensor) error
}

// NewCustom makes a source whose options are those of T, and on_error.
func NewCustom[T Custom]() Options { return new(customOptions[T]) }

type customOptions[T Custom] struct {
	Own T `spec:",inline"`
	FileOptions
}

func (c *customOptions[T]) Open(env Env) Source {
	fields, count, err := c.Own.Describe()
	if err == nil && (len(fields) == 0 || count < 1) {
		err = errors.New("the source has no fields, or no samples")
	}
	for _, field := range fields {
		if err == nil {
			err = CheckSampleSize(field.Type)
		}
	}
	if err != nil {
		env.Faults.Errorf(env.Place, "%v", err)
		return nil
	}
	return &customSource{own: c.Own, info: Info{Fields: fields, Len: count, SkipErrors: c.SkipsErrors()}}
}

// customSource is both the source and its readers. Each reader is a copy with its own list of tensors.
type customSource struct {
	own     Custom
	info    Info
	tensors []tensor.Tensor
}

func (s *customSource) Info() Info   { return s.info }
func (s *customSource) Close() error { return nil }

func (s *customSource) NewReader(context.Context) (Reader, error) {
	return &customSource{s.own, s.info, make([]tensor.Tensor, len(s.info.Fields))}, nil
}

func (s *customSource) Read(at Address, into *sample.Sample) error {
	for i, field := range s.info.Fields {
		s.tensors[i] = into.Fields[i].Make(field.Type)
	}
	return s.own.Read(at.Index, s.tensors)
}
