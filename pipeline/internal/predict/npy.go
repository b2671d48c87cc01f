package predict

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/pipeline/internal/folder"
)

// npyWriter leaves room for the header, and fills that in once it has counted the samples.
type npyWriter struct {
	file   *folder.PendingFile
	buffer *bufio.Writer
	stack  stack
}

// npyHeaderBytes holds a header of version 1 with any shape that a sample can have.
const npyHeaderBytes = 512

func newNPY(path string) (writer[prediction], error) {
	file, err := folder.Create(path)
	if err != nil {
		return nil, err
	}
	w := &npyWriter{file: file, buffer: bufio.NewWriter(file)}
	_, err = w.buffer.Write(make([]byte, npyHeaderBytes))
	return w, err
}

func (w *npyWriter) write(p prediction) error { return w.stack.add(w.buffer, p) }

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
	if err := npy.WriteHeader(&text, w.stack.all()); err != nil {
		return err
	}
	if text.Len() > npyHeaderBytes {
		return fmt.Errorf("a sample has %d axes, too many for a .npy; add a reshape to predict.ops", len(w.stack.sample.Shape))
	}
	// The header is 8 bytes, its length from there on, and text that is padded with spaces up to a newline.
	header := bytes.Repeat([]byte{' '}, npyHeaderBytes)
	copy(header, text.Bytes()[:text.Len()-1])
	binary.LittleEndian.PutUint16(header[8:], npyHeaderBytes-10)
	header[npyHeaderBytes-1] = '\n'
	_, err := w.file.WriteAt(header, 0)
	return err
}
