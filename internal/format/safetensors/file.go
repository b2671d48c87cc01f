package safetensors

import (
	"fmt"
	"os"

	"github.com/pipe/pipe/internal/tensor"
)

// File is an open safetensors file. Tensors are read when they are asked for.
type File struct {
	*Header
	file *os.File
}

// Open reads and checks the header of the file at path.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{file: file}
	info, err := file.Stat()
	if err == nil {
		f.Header, err = ReadHeader(file, info.Size())
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// Read copies a tensor into new memory.
func (f *File) Read(name string) (tensor.Tensor, error) {
	typ, offset, err := f.Locate(name)
	if err != nil {
		return tensor.Tensor{}, fmt.Errorf("%s: %w", f.file.Name(), err)
	}
	t := tensor.New(typ.DType, typ.Shape...)
	if _, err := f.file.ReadAt(t.Data, offset); err != nil {
		return tensor.Tensor{}, fmt.Errorf("%s: reading %q: %w", f.file.Name(), name, err)
	}
	return t, nil
}

// Close releases the file.
func (f *File) Close() error { return f.file.Close() }
