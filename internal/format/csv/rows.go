package csv

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/pipe/pipe/internal/format/table"
)

// maxLineBytes bounds a row, so that a quote that is never closed cannot swallow a whole file.
const maxLineBytes = 64 << 20

// separator is the character between cells.
type separator byte

// singleColumn is the separator of a file with one column, whose cells may hold any of the others.
const singleColumn separator = '\n'

// cut takes the first cell off text, as it is written. It stops at a separator, a line's end or the text's.
// A quote counts only at the start of a cell, so that 5" is plain text.
func (s separator) cut(text []byte) (cell, rest []byte) {
	i := 0
	for i < len(text) && (text[i] == ' ' || text[i] == '\t') && text[i] != byte(s) {
		i++
	}
	for i < len(text) && text[i] == '"' { // A doubled quote closes one stretch and opens the next.
		n := bytes.IndexByte(text[i+1:], '"')
		if n < 0 {
			return text, nil
		}
		i += n + 2
	}
	for i < len(text) && text[i] != byte(s) && !endsLine(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

func endsLine(b byte) bool { return b == '\n' || b == '\r' }

// cells appends the cells of text's first row, as they are written. The rest starts with the row's line end.
// It stops once there is one cell more than the limit.
func (s separator) cells(into [][]byte, text []byte) (cells [][]byte, rest []byte) {
	for {
		cell, rest := s.cut(text)
		if into = append(into, cell); len(rest) == 0 || endsLine(rest[0]) || len(into) > table.MaxColumns {
			return into, rest
		}
		text = rest[1:]
	}
}

var (
	errQuote = errors.New(`a cell opens a quote that does not close at its end; inside quotes, write " as ""`)
	errWide  = fmt.Errorf("the row is over the limit of %d columns", table.MaxColumns)
)

// unquote gives the text of a cell in UTF-8, without its quotes and the spaces round it.
func unquote(cell []byte) ([]byte, error) {
	text, err := unquoteVerbatim(cell)
	return bytes.TrimSpace(text), err
}

// unquoteVerbatim drops only the spaces outside a cell's quotes. What is not UTF-8 is taken for Windows-1252.
func unquoteVerbatim(cell []byte) ([]byte, error) {
	if !utf8.Valid(cell) {
		cell, _ = charmap.Windows1252.NewDecoder().Bytes(cell) // Every byte has a meaning.
	}
	inside, quoted := bytes.CutPrefix(bytes.TrimSpace(cell), []byte(`"`))
	if !quoted {
		return cell, nil
	}
	inside, closed := bytes.CutSuffix(inside, []byte(`"`))
	quotes := bytes.Count(inside, []byte(`"`))
	if !closed || quotes != 2*bytes.Count(inside, []byte(`""`)) {
		return nil, errQuote
	}
	if quotes > 0 {
		inside = bytes.ReplaceAll(inside, []byte(`""`), []byte(`"`))
	}
	return inside, nil
}

// filled is the number of cells up to the last that is not empty.
func filled(cells [][]byte) int {
	for n := len(cells); n > 0; n-- {
		if len(cells[n-1]) == 0 {
			continue
		}
		if text, err := unquote(cells[n-1]); len(text) > 0 || err != nil {
			return n
		}
	}
	return 0
}

// rowScanner walks through the rows of a text, whose lines end in LF, CRLF or CR.
type rowScanner struct {
	scanner   *bufio.Scanner
	separator separator
	next      table.Span

	span  table.Span // the current row, with its line ending
	cells [][]byte
}

func newRowScanner(text io.Reader, s separator) *rowScanner {
	l := &rowScanner{scanner: bufio.NewScanner(fullReader{text}), separator: s, next: table.Span{Number: 1}}
	l.scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
	l.scanner.Split(l.split)
	return l
}

// fullReader fills the scanner's buffer. A row is split again after each read, so short reads would take quadratic time.
type fullReader struct{ io.Reader }

func (r fullReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var got int
		got, err = r.Reader.Read(p[n:])
		n += got
	}
	return n, err
}

func (l *rowScanner) split(data []byte, atEOF bool) (advance int, row []byte, _ error) {
	var rest []byte
	l.cells, rest = l.separator.cells(l.cells[:0], data)
	if len(l.cells) > table.MaxColumns {
		return 0, nil, errWide
	}
	if len(data) == 0 || len(rest) < len("\r\n") && !atEOF {
		return 0, nil, nil
	}
	rest, _ = bytes.CutPrefix(rest, []byte("\r"))
	rest, _ = bytes.CutPrefix(rest, []byte("\n"))
	row = data[:len(data)-len(rest)]
	return len(row), row, nil
}

func (l *rowScanner) scan() bool {
	if !l.scanner.Scan() {
		return false
	}
	row := l.scanner.Bytes()
	l.span = table.Span{Start: l.next.Start, Size: int32(len(row)), Number: l.next.Number}
	l.next.Start += int64(len(row))
	l.next.Number += uint32(max(bytes.Count(row, []byte("\n")), 1))
	return true
}

func (l *rowScanner) err() error {
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d: the row is over the limit of 64 MiB; look there for a quote that is never closed", l.next.Number)
	case errors.Is(err, errWide):
		return fmt.Errorf("line %d: %w", l.next.Number, err)
	default:
		return err
	}
}
