package command

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// Scan starts the generator for one pass.
func (s *commandSource) Scan(ctx context.Context, pass int) (source.Scanner, error) {
	p, err := startProcess(ctx, s.program, s.run[1:], s.dir, fmt.Sprint("PIPE_SEED=", s.seed), fmt.Sprint("PIPE_PASS=", pass))
	if err != nil {
		return nil, err
	}
	headers := make([]knownHeader, len(s.info.Fields))
	return &commandScanner{ctx: ctx, source: s, process: p, output: bufio.NewReaderSize(p.stdout, 64<<10), headers: headers}, nil
}

type commandScanner struct {
	ctx     context.Context
	source  *commandSource
	process *process
	output  *bufio.Reader
	headers []knownHeader // by field
	samples int
}

// knownHeader is a field's last header. The next is nearly always one that has come before, and need not be parsed.
type knownHeader struct {
	header  npy.Header
	size    int                   // of its text
	earlier map[string]npy.Header // by text
}

const mostKnownHeaders = 4096

func (s *commandScanner) Close() error {
	s.process.stop()
	return nil
}

func (s *commandScanner) Next(buffer []byte) (_ []byte, err error) {
	if _, err := s.output.Peek(1); err != nil {
		return buffer, s.ended(false)
	}
	for i, f := range s.source.info.Fields {
		buffer, err = s.appendField(buffer, f, &s.headers[i])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return buffer, s.ended(true)
		} else if err != nil {
			return buffer, s.fail(fmt.Errorf("wrote, for field %q of sample %d, %w", f.Name, s.samples, err))
		}
	}
	s.samples++
	return buffer, nil
}

func (s *commandScanner) appendField(buffer []byte, f sample.Field, h *knownHeader) ([]byte, error) {
	if err := s.readHeader(h); err != nil {
		return buffer, err
	}
	if !sample.Fits(h.header.Type, f.Type) {
		return buffer, fmt.Errorf("%v where the spec declares %v", h.header.Type, f.Type)
	}
	if err := source.CheckSampleSize(h.header.Type); err != nil {
		return buffer, fmt.Errorf("too much: %w", err)
	}
	for axis, n := range f.Type.Shape {
		if n == tensor.Unknown {
			buffer = binary.LittleEndian.AppendUint32(buffer, uint32(h.header.Shape[axis]))
		}
	}
	start := len(buffer)
	buffer = slices.Grow(buffer, h.header.Bytes())[:start+h.header.Bytes()]
	if _, err := io.ReadFull(s.output, buffer[start:]); err != nil {
		return buffer, err
	}
	h.header.ToNative(buffer[start:])
	return buffer, nil
}

func (s *commandScanner) readHeader(h *knownHeader) (err error) {
	if first, _ := s.output.Peek(1); len(first) == 1 && first[0] != npy.Magic[0] {
		stray, _ := s.output.Peek(min(s.output.Buffered(), 40)) // Peeking at buffered bytes cannot fail.
		return fmt.Errorf("%q where a .npy record must start; it should print to stderr", stray)
	}
	next, _ := s.output.Peek(h.size) // ReadHeader meets any error again.
	if header, known := h.earlier[string(next)]; known {
		h.header = header
		_, err := s.output.Discard(len(next))
		return err
	}
	var text bytes.Buffer
	if h.header, err = npy.ReadHeader(io.TeeReader(s.output, &text)); err != nil {
		return fmt.Errorf("a record that cannot be read: %w", err)
	}
	if h.earlier == nil || len(h.earlier) == mostKnownHeaders {
		h.earlier = map[string]npy.Header{}
	}
	h.size, h.earlier[text.String()] = text.Len(), h.header
	return nil
}

// ended explains why the output has ended. It returns io.EOF if the generator finished normally.
func (s *commandScanner) ended(midway bool) error {
	switch err := s.process.wait(); {
	case err != nil:
		return s.fail(fmt.Errorf("failed after %d samples: %w", s.samples, err))
	case midway:
		return s.fail(fmt.Errorf("ended in the middle of sample %d", s.samples))
	case s.samples == 0:
		return s.fail(errors.New("wrote no samples"))
	}
	s.process.stop()
	if err := s.ctx.Err(); err != nil { // Cancelling may have cut the output short.
		return err
	}
	return io.EOF
}

// fail stops the generator, and reports what went wrong together with the last lines of its stderr.
func (s *commandScanner) fail(what error) error {
	s.process.stop()
	if err := s.ctx.Err(); err != nil {
		return err
	}
	name := strings.Join(s.source.run, " ")
	if said := s.process.stderr.String(); said != "" {
		return fmt.Errorf("%.100q %w; its stderr ends:\n%s", name, what, said)
	}
	return fmt.Errorf("%.100q %w", name, what)
}
