package predict

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/folder"
)

// npyWriter leaves room for the header, and fills that in once it has counted the samples.
type npyWriter struct {
	file   *folder.PendingFile
	buffer *bufio.Writer
	sample tensor.Type
	count  int
}

// npyHeaderBytes holds a header of version 1 with any shape that a sample can have.
const npyHeaderBytes = 512

func newNPY(path string, _ []string) (writer, error) {
	file, err := folder.Create(path)
	if err != nil {
		return nil, err
	}
	w := &npyWriter{file: file, buffer: bufio.NewWriter(file)}
	_, err = w.buffer.Write(make([]byte, npyHeaderBytes))
	return w, err
}

func (w *npyWriter) write(p prediction) error {
	if w.count++; w.count == 1 {
		w.sample = p.result.Type
	}
	if !p.result.Equal(w.sample) {
		return fmt.Errorf("a .npy holds samples of one shape, but %s gives %v and the first gave %v; add a resize to predict.ops, or save a .tif",
			p.sample, p.result.Shape, w.sample.Shape)
	}
	_, err := w.buffer.Write(p.result.Data)
	return err
}

func (w *npyWriter) finish(err error) error {
	if err == nil {
		err = w.buffer.Flush()
	}
	if err == nil {
		err = w.writeHeader()
	}
	return w.file.Finish(err)
}

func (w *npyWriter) writeHeader() error {
	var text bytes.Buffer
	if err := npy.WriteHeader(&text, tensor.Type{DType: w.sample.DType, Shape: slices.Concat(tensor.Shape{w.count}, w.sample.Shape)}); err != nil {
		return err
	}
	if text.Len() > npyHeaderBytes {
		return fmt.Errorf("a sample has %d axes, too many for a .npy; add a reshape to predict.ops", len(w.sample.Shape))
	}
	// The header is 8 bytes, its length from there on, and text that is padded with spaces up to a newline.
	header := bytes.Repeat([]byte{' '}, npyHeaderBytes)
	copy(header, text.Bytes()[:text.Len()-1])
	binary.LittleEndian.PutUint16(header[8:], npyHeaderBytes-10)
	header[npyHeaderBytes-1] = '\n'
	_, err := w.file.WriteAt(header, 0)
	return err
}
