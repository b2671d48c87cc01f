package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/pipe/pipe/internal/format/table"
)

// The header must lie within this many bytes and rows of the start.
const (
	headerBytes = 16 << 20
	headerRows  = 100
)

// Sniff finds the header and the separator from the start of a text. The header is the row that names the
// wanted columns, so any rows above it are ignored. If decimal is zero, the mark is detected from the numbers.
func Sniff(text io.Reader, wanted []Column, decimal table.Mark) (*Format, error) {
	var best headerCandidate
	var start bytes.Buffer
	for size := int64(64 << 10); best.matches < len(wanted) && size <= headerBytes; size *= 16 {
		_, err := io.CopyN(&start, text, size-int64(start.Len()))
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		whole := err != nil
		if err := checkText(start.Bytes()); err != nil {
			return nil, err
		}
		var rows int
		if best, rows = findHeader(start.Bytes(), whole, wanted); whole || rows == headerRows {
			break
		}
	}
	return best.format(wanted, decimal)
}

func checkText(start []byte) error {
	switch has := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }; {
	case has("PK\x03\x04"), has("\xd0\xcf\x11\xe0"):
		return errors.New("this is a workbook or an archive, not text; save the sheet as CSV")
	case has("PAR1") && bytes.IndexByte(start, 0) >= 0:
		return errors.New("this is a Parquet file; use the source parquet")
	case bytes.IndexByte(start[:min(len(start), 32)], 0) >= 0:
		return errors.New("this is not text in UTF-8, UTF-16 or Windows-1252")
	}
	return nil
}

// headerCandidate is a row that may be the header, if the file has this separator.
type headerCandidate struct {
	separator separator
	names     []string
	end       table.Span // an empty span at the start of the next row
	matches   int        // the number of wanted columns that it names
	named     int        // cells that are not empty
}

// beats prefers the row that names more wanted columns. Next it prefers a row of several names to a title that
// happens to be a column's name, and then the earlier row.
func (c headerCandidate) beats(other headerCandidate) bool {
	return cmp.Or(
		cmp.Compare(c.matches, other.matches),
		cmp.Compare(min(c.named, 2), min(other.named, 2)),
		cmp.Compare(other.end.Start, c.end.Start),
		cmp.Compare(len(c.names), len(other.names)),
	) > 0
}

// hint is the first line with which a file can tell Excel its separator.
var hint = regexp.MustCompile(`^"?(?i:sep)=([\t -~])"?[,;\t ]*[\r\n]`)

const bom = "\ufeff"

// findHeader tries each separator on the first rows, and also returns how many rows it saw.
func findHeader(start []byte, whole bool, wanted []Column) (best headerCandidate, rows int) {
	text := bytes.TrimPrefix(start, []byte(bom))
	separators := []separator{',', ';', '\t', '|'}
	if match := hint.FindSubmatch(text); match != nil && match[1][0] != '"' {
		separators = []separator{separator(match[1][0])}
	}
	for _, s := range append(separators, singleColumn) {
		l := newRowScanner(bytes.NewReader(text), s)
		for n := 1; n <= headerRows && l.scan() && (whole || l.next.Start < int64(len(text))); n++ {
			c := newCandidate(l, wanted)
			if c.end.Start += int64(len(start) - len(text)); c.beats(best) {
				best = c
			}
			rows = max(rows, n)
			if c.matches == len(wanted) && c.named > 1 {
				break
			}
		}
	}
	return best, rows
}

func newCandidate(l *rowScanner, wanted []Column) headerCandidate {
	c := headerCandidate{separator: l.separator, end: l.next}
	if len(l.cells) == 1 {
		c.separator = singleColumn
	}
	for _, cell := range l.cells {
		name, _ := unquote(cell) // A cell with stray quotes names nothing.
		if c.names = append(c.names, string(name)); len(name) > 0 {
			c.named++
		}
	}
	header := table.NewHeader(c.names)
	for _, column := range wanted {
		if header.Has(column.Name) {
			c.matches++
		}
	}
	return c
}

func (c headerCandidate) format(wanted []Column, decimal table.Mark) (*Format, error) {
	if c.named == 0 {
		return nil, fmt.Errorf("there is no header: a row that names the columns, at most %d of them, within the first 16 MiB", table.MaxColumns)
	}
	f := &Format{separator: c.separator, body: c.end, wanted: wanted, maxCells: len(c.names), decimal: decimal}
	f.minCells = len(c.names)
	for c.names[f.minCells-1] == "" {
		f.minCells--
	}
	header := table.NewHeader(c.names)
	for _, column := range wanted {
		index, err := header.Find(column.Name)
		if err != nil {
			return nil, err
		}
		f.indices = append(f.indices, index)
		f.minCells = max(f.minCells, index+1)
	}
	return f, nil
}
