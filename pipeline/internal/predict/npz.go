package predict

import (
	"archive/zip"
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/folder"
)

// npzWriter gathers each head's values in a scratch file, since the members of an archive follow one another.
type npzWriter struct {
	path   string
	arrays []*npzArray
}

type npzArray struct {
	name   string
	file   *storage.Scratch
	buffer *bufio.Writer
	stack  stack
}

func newNPZ(path string, heads []*head) (writer[[]prediction], error) {
	w := &npzWriter{path: path}
	for _, h := range heads {
		file, err := storage.NewScratch()
		if err != nil {
			return nil, err
		}
		w.arrays = append(w.arrays, &npzArray{name: h.Name, file: file, buffer: bufio.NewWriter(file)})
	}
	return w, nil
}

func (w *npzWriter) write(row []prediction) error {
	for i, a := range w.arrays {
		if err := a.stack.add(a.buffer, row[i]); err != nil {
			return err
		}
	}
	return nil
}

func (w *npzWriter) finish(err error) error {
	if err != nil {
		return err
	}
	return folder.Write(w.path, func(to io.Writer) error {
		archive := zip.NewWriter(to)
		for _, a := range w.arrays {
			member, err := archive.CreateHeader(&zip.FileHeader{Name: a.name + ".npy", Method: zip.Store})
			if err != nil {
				return err
			}
			if err := cmp.Or(a.buffer.Flush(), npy.WriteHeader(member, a.stack.all())); err != nil {
				return err
			}
			if _, err := io.Copy(member, io.NewSectionReader(a.file.File(), 0, int64(a.stack.all().Bytes()))); err != nil {
				return err
			}
		}
		return archive.Close()
	})
}

// stack counts the samples of an array, which must be alike.
type stack struct {
	sample tensor.Type
	count  int
}

func (s *stack) add(to io.Writer, p prediction) error {
	if s.count++; s.count == 1 {
		s.sample = tensor.Type{DType: p.result.DType, Shape: slices.Clone(p.result.Shape)}
	}
	if !p.result.Equal(s.sample) {
		return fmt.Errorf("a .npy holds samples of one shape, but %s gives %v and the first gave %v; add a resize to predict.ops, or save a .tif",
			p.sample, p.result.Shape, s.sample.Shape)
	}
	_, err := to.Write(p.result.Data)
	return err
}

func (s *stack) all() tensor.Type {
	return tensor.Type{DType: s.sample.DType, Shape: slices.Concat(tensor.Shape{s.count}, s.sample.Shape)}
}
