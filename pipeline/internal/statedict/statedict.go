// Package statedict reads a file of named tensors, whether it is a safetensors file or one that torch.save wrote.
package statedict

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/format/torch"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
)

// File is an open file. Tensors are read when they are asked for.
type File struct {
	file    storage.File
	tensors tensors
}

type tensors interface {
	Names() []string
	Type(name string) (tensor.Type, bool)
	Read(name string) (tensor.Tensor, error)
}

// Open reads and checks a file's table of contents. The format is told from the first bytes, not from the name.
func Open(ctx context.Context, path string) (*File, error) {
	file, err := storage.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	f := &File{file: file}
	if f.tensors, err = index(file); err != nil {
		file.Close()
		return nil, file.Explain(fmt.Errorf("%s: %w", file.Name(), err))
	}
	return f, nil
}

func index(file storage.File) (tensors, error) {
	contents, err := file.Contents()
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(contents)
	start, err := buffered.Peek(16)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if torch.Sniff(start) {
		return torch.Open(contents)
	}
	header, err := safetensors.ReadHeader(buffered, contents.Size())
	return located{header, contents}, err
}

// located is a safetensors file.
type located struct {
	*safetensors.Header
	contents io.ReaderAt
}

func (l located) Read(name string) (tensor.Tensor, error) {
	typ, offset, err := l.Locate(name)
	if err != nil {
		return tensor.Tensor{}, err
	}
	t := tensor.New(typ.DType, typ.Shape...)
	if _, err := io.ReadFull(io.NewSectionReader(l.contents, offset, int64(len(t.Data))), t.Data); err != nil {
		return tensor.Tensor{}, fmt.Errorf("reading %q: %w", name, err)
	}
	return t, nil
}

// Names lists the tensors.
func (f *File) Names() []string { return f.tensors.Names() }

// Type gives a tensor's type, and whether the file has a tensor of that name.
func (f *File) Type(name string) (tensor.Type, bool) { return f.tensors.Type(name) }

// Read copies a tensor into new memory.
func (f *File) Read(name string) (tensor.Tensor, error) {
	t, err := f.tensors.Read(name)
	if err != nil {
		return t, f.file.Explain(fmt.Errorf("%s: %w", f.file.Name(), err))
	}
	return t, nil
}

// Close releases the file.
func (f *File) Close() error { return f.file.Close() }
