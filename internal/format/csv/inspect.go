package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/format/table"
)

var errTotals = errors.New("this last row looks like the totals of the others; remove it, or set on_error: skip")

var totalWords = []string{"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal"}

// fileInspector finds what can only be known from a whole file: the decimal mark, and whether the last row holds totals.
type fileInspector struct {
	format     *Format
	ambiguity  error     // the error for the first number whose value depends on the decimal mark
	totalsRow  []byte    // the latest row, if it is the first to call itself a total
	totalsRows int       // the number of rows that call themselves a total
	empty      emptyRows // so far
	enclosed   emptyRows // those that another row follows
}

// emptyRows counts rows of nothing but separators.
type emptyRows struct{ count, line int }

func (in *fileInspector) noteBlank(row *rowScanner) {
	if len(row.cells) > 1 {
		in.empty = emptyRows{in.empty.count + 1, cmp.Or(in.empty.line, int(row.span.Number))}
	}
}

func (in *fileInspector) inspect(row *rowScanner) {
	if in.format.inspected {
		return
	}
	in.totalsRow, in.enclosed = nil, in.empty
	if first, _ := unquote(row.cells[0]); len(row.cells) > 1 && saysTotal(first) {
		if in.totalsRows++; in.totalsRows == 1 {
			in.totalsRow = bytes.Clone(row.scanner.Bytes())
		}
	}
	for i := 0; in.format.decimal == 0 && i < len(in.format.wanted); i++ {
		if !in.format.wanted[i].Numeric || in.format.indices[i] >= len(row.cells) {
			continue
		}
		text, _ := unquote(row.cells[in.format.indices[i]]) // Parse reports it.
		if column := in.format.wanted[i]; column.Split == "" {
			in.inspectNumber(text, column.Name, row.span.Number)
		} else {
			for item := range table.Items(text, column.Split) {
				if in.inspectNumber(item, column.Name, row.span.Number); in.format.decimal != 0 {
					break
				}
			}
		}
	}
}

func (in *fileInspector) inspectNumber(text []byte, column string, line uint32) {
	var ambiguous bool
	if in.format.decimal, ambiguous = table.MarkOf(text); ambiguous && in.ambiguity == nil && !in.plainlyPoint(text) {
		in.ambiguity = fmt.Errorf("line %d, column %q: the mark in %q may be a decimal one or stand between thousands, "+
			"and no other number tells; set decimal: point or decimal: comma", line, column, text)
	}
}

// plainlyPoint reports whether an ambiguous number is one such as 1.234 in a file that shows no sign of decimal commas.
func (in *fileInspector) plainlyPoint(text []byte) bool {
	return (in.format.separator == ',' || in.format.separator == singleColumn) && !slices.Contains(text, ',')
}

func saysTotal(cell []byte) bool {
	cell = bytes.TrimSuffix(cell, []byte(":"))
	return len(cell) > 0 && cell[0] > '9' &&
		slices.ContainsFunc(totalWords, func(word string) bool { return bytes.EqualFold(cell, []byte(word)) })
}

func (in *fileInspector) finish() error {
	switch {
	case in.format.inspected:
	case in.format.decimal == 0 && in.ambiguity != nil:
		return in.ambiguity
	default:
		in.format.inspected, in.format.totals, in.format.emptyRows = true, in.totalsRow, in.enclosed
	}
	return nil
}
