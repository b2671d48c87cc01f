package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/pipe/pipe/internal/format/table"
)

// trialSeparators are in order of preference. The comma is last, because it also occurs within numbers.
var trialSeparators = []separator{'\t', ';', '|', ',', singleColumn}

// findFirstRow finds the separator of a file whose columns go by position, so that no name can reveal it.
// It takes the one that cuts the first rows into equally many cells.
func findFirstRow(start []byte, whole bool, o Options) (best headerCandidate, rows int, err error) {
	text, separators := bytes.TrimPrefix(start, []byte(bom)), trialSeparators
	hinted, hasHint := hintedSeparator(text)
	if hasHint {
		separators = []separator{hinted}
	}
	var bestMerits []int
	for _, s := range separators {
		l := newRowScanner(bytes.NewReader(text), s)
		if hasHint {
			l.scan()
		}
		c, widths, strayQuotes := readFirstRows(l, o, func() bool { return whole || l.next.Start < int64(len(text)) })
		if errors.Is(l.err(), errWide) {
			err = l.err()
		}
		if len(widths) == 0 {
			continue
		}
		c.end.Start += int64(len(start) - len(text))
		alike := len(slices.DeleteFunc(slices.Clone(widths), func(n int) bool { return n != widths[0] }))
		merits := []int{
			rank(len(o.Names) == widths[0]),
			rank(widths[0] > 1 && 2*alike >= len(widths)),
			rank(!slices.ContainsFunc(o.Columns, func(c Column) bool { return c.Split == string(rune(s)) })),
			rank(!strayQuotes), c.matches, alike,
		}
		if slices.Compare(merits, bestMerits) > 0 {
			best, bestMerits = c, merits
		}
		rows = max(rows, len(widths))
	}
	return best, rows, err
}

// readFirstRows makes a candidate of the first row that is not blank, and counts the cells of the first rows.
func readFirstRows(l *rowScanner, o Options, complete func() bool) (c headerCandidate, widths []int, strayQuotes bool) {
	for n := 0; n < headerRows && l.scan() && complete(); n++ {
		if filled(l.cells) == 0 {
			continue
		}
		if widths = append(widths, len(l.cells)); len(widths) == 1 {
			c = newPositionalCandidate(l, o)
		}
		strayQuotes = strayQuotes || slices.ContainsFunc(l.cells, func(cell []byte) bool {
			return bytes.Count(cell, []byte(`"`))%2 == 1
		})
	}
	return c, widths, strayQuotes
}

func newPositionalCandidate(l *rowScanner, o Options) headerCandidate {
	c := newCandidate(l, nil)
	if c.names, c.quoted = o.Names, false; len(c.names) == 0 {
		for i := range c.cells {
			c.names = append(c.names, strconv.Itoa(i))
		}
	}
	if o.NoHeader {
		c.end = table.Span{Start: l.span.Start, Number: l.span.Number}
	}
	c.matches = countMatches(c.names, o.Columns)
	return c
}

func rank(merit bool) int {
	if merit {
		return 1
	}
	return 0
}

// checkNames refuses a list of names that is not as long as the first row, less any empty cells at its end.
func (c headerCandidate) checkNames() error {
	if len(c.names) > len(c.cells) || slices.ContainsFunc(c.cells[len(c.names):], func(cell string) bool { return cell != "" }) {
		return fmt.Errorf("names lists %d columns, but the first row has %d cells; give each column a name", len(c.names), len(c.cells))
	}
	return nil
}

// looksLikeData reports whether the header may be a row of data: its cell is a number in every numeric column that is
// read. A header may well hold numbers, such as years, so it also has to follow a row like itself, or else to have been
// taken without the help of any name and to hold numbers in no order.
func (c headerCandidate) looksLikeData(numeric []int, unnamed bool) bool {
	var values []float64
	for _, i := range numeric {
		n, ok := parseEitherMark(c.cells[i])
		if !ok {
			return false
		}
		values = append(values, n.Float+float64(n.Int))
	}
	if len(values) == 0 {
		return false
	}
	if len(c.above) == len(c.cells) && !slices.ContainsFunc(numeric, func(i int) bool { _, ok := parseEitherMark(c.above[i]); return !ok }) {
		return true
	}
	descending := func(a, b float64) int { return cmp.Compare(b, a) }
	ordered := (slices.IsSorted(values) || slices.IsSortedFunc(values, descending)) && len(slices.Compact(slices.Clone(values))) == len(values)
	series := ordered && (len(values) > 2 || c.cells[numeric[0]] == "0")
	return unnamed && !series
}

func parseEitherMark(text string) (table.Cell, bool) {
	if n, ok := table.ParseNumber([]byte(text), table.Point); ok {
		return n, true
	}
	return table.ParseNumber([]byte(text), table.Comma)
}
