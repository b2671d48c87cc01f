package csv

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/table"
)

// The header must lie within this many bytes and rows of the start.
const (
	headerBytes = 16 << 20
	headerRows  = 100
)

// Sniff finds the header and the separator from the start of a text. The header is the row that names the
// wanted columns, so any rows above it are ignored.
func Sniff(text io.Reader, o Options) (*Format, error) {
	header, err := sniffHeader(text, o)
	if err != nil {
		return nil, err
	}
	return header.format(o)
}

// Names lists all the columns of a text. It finds the header as Sniff does, but the wanted columns may be globs, and
// need not exist.
func Names(text io.Reader, o Options) ([]string, error) {
	header, err := sniffHeader(text, o)
	return header.names, err
}

func sniffHeader(text io.Reader, o Options) (best headerCandidate, _ error) {
	find := findHeader
	if o.positional() {
		find = findFirstRow
	}
	var start bytes.Buffer
	for size := int64(64 << 10); size <= headerBytes; size *= 16 {
		_, err := io.CopyN(&start, text, size-int64(start.Len()))
		if err != nil && !errors.Is(err, io.EOF) {
			return best, err
		}
		whole := err != nil
		if err := checkText(start.Bytes()); err != nil {
			return best, err
		}
		var rows int
		best, rows, err = find(start.Bytes(), whole, o)
		found := best.matches == len(o.Columns) && (len(best.cells) > 1 || err == nil)
		if !found && err != nil {
			return best, err
		}
		if found || whole || rows == headerRows {
			break
		}
	}
	switch {
	case best.named == 0 && o.NoHeader:
		return best, errors.New("there is no row within the first 16 MiB")
	case best.named == 0:
		return best, errors.New("there is no header: no row within the first 16 MiB names the columns")
	}
	return best, best.checkNames()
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
	cells     []string
	above     []string   // the cells of the row before
	names     []string   // the columns' names: the cells, unless the columns go by position
	quoted    bool       // whether every cell is in quotes
	rowNames  bool       // whether the next row starts with a name of its own, as in R's write.table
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

// quotedWithSpaces is the header that R's write.table gives by default. Elsewhere a space is too common to be a separator.
var quotedWithSpaces = regexp.MustCompile(`^"[^"\r\n]*"( "[^"\r\n]*")+[\r\n]`)

const bom = "\ufeff"

func hintedSeparator(text []byte) (_ separator, found bool) {
	if match := hint.FindSubmatch(text); match != nil && match[1][0] != '"' {
		return separator(match[1][0]), true
	}
	return 0, false
}

// findHeader tries each separator on the first rows. It also returns how many rows it saw, and the error of any that
// is too wide.
func findHeader(start []byte, whole bool, o Options) (best headerCandidate, rows int, err error) {
	text := bytes.TrimPrefix(start, []byte(bom))
	separators := []separator{',', ';', '\t', '|'}
	if s, found := hintedSeparator(text); found {
		separators = []separator{s}
	} else if quotedWithSpaces.Match(text) {
		separators = append(separators, ' ')
	}
	for _, s := range append(separators, singleColumn) {
		l := newRowScanner(bytes.NewReader(text), s)
		var c headerCandidate
		for n, found := 1, false; !found && n <= headerRows && l.scan() && (whole || l.next.Start < int64(len(text))); n++ {
			if best.matches == len(o.Columns) && best.named > 1 && l.span.Start >= best.end.Start {
				break // No later row can beat it.
			}
			above := c.cells
			c, rows = newCandidate(l, o.Columns), max(rows, n)
			c.above, c.end.Start = above, c.end.Start+int64(len(start)-len(text))
			if found = c.matches == len(o.Columns) && c.named > 1; found && c.quoted && l.scan() {
				c.rowNames = filled(l.cells) == len(c.cells)+1 && isQuoted(l.cells[0])
			}
			if c.beats(best) {
				best = c
			}
		}
		if c.matches < len(o.Columns) && errors.Is(l.err(), errWide) {
			err = l.err()
		}
	}
	return best, rows, err
}

func isQuoted(cell []byte) bool { return bytes.HasPrefix(cell, []byte(`"`)) }

func newCandidate(l *rowScanner, wanted []Column) headerCandidate {
	c := headerCandidate{separator: l.separator, end: l.next, quoted: true}
	if len(l.cells) == 1 {
		c.separator = singleColumn
	}
	for _, cell := range l.cells {
		name, _ := unquote(cell) // A cell with stray quotes names nothing.
		if c.cells = append(c.cells, string(name)); len(name) > 0 {
			c.named++
		}
		c.quoted = c.quoted && isQuoted(cell)
	}
	c.names, c.matches = c.cells, countMatches(c.cells, wanted)
	return c
}

func countMatches(names []string, wanted []Column) (count int) {
	header := table.NewHeader(names)
	for _, column := range wanted {
		if header.Has(column.Name) || column.Globbed && table.IsGlob(column.Name) && len(header.Match(column.Name)) > 0 {
			count++
		}
	}
	return count
}

func (c headerCandidate) format(o Options) (*Format, error) {
	f := &Format{separator: c.separator, body: c.end, wanted: o.Columns, decimal: o.Decimal, headless: o.NoHeader, rowNames: c.rowNames}
	f.minCells, f.maxCells = len(c.cells), len(c.cells)
	for c.cells[f.minCells-1] == "" {
		f.minCells--
	}
	header, shift := table.NewHeader(c.names), rank(c.rowNames)
	var numeric []int
	for _, column := range o.Columns {
		index, err := header.Find(column.Name)
		if err != nil {
			return nil, c.explain(err, o)
		}
		if column.Numeric {
			numeric = append(numeric, index)
		}
		f.indices = append(f.indices, index+shift)
		f.minCells = max(f.minCells, index+1)
	}
	f.minCells, f.maxCells = f.minCells+shift, f.maxCells+shift
	unnamed := o.positional() || !slices.ContainsFunc(o.Columns, func(c Column) bool { return !c.Globbed })
	f.doubtful = !o.NoHeader && c.looksLikeData(numeric, unnamed)
	return f, nil
}

// explain adds to the error of a missing column that the file may have no header, if there is a sign of that.
func (c headerCandidate) explain(err error, o Options) error {
	isNumber := func(text string) bool { _, ok := parseEitherMark(text); return ok }
	switch missing, ok := errors.AsType[*table.NoColumnError](err); {
	case !ok || len(o.Names) > 0:
	case len(c.cells) == 1 && strings.Count(c.cells[0], " ") > 1:
		missing.Advice = `no separator was found; if single spaces separate the cells, start the file with the line "sep= "`
	case o.NoHeader:
		missing.Advice = "to call the columns by name, list them under names"
	case isNumber(missing.Name) || slices.ContainsFunc(c.cells, isNumber):
		missing.Advice = "if the file has no header, set header: false, which names the columns 0, 1 and so on"
	}
	return err
}
