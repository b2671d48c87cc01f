package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/format/table"
)

var errTotals = errors.New("this last row looks like the totals of the others; remove it, or set on_error: skip")

var totalWords = []string{"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal"}

// learner finds out what only a whole file can tell.
type learner struct {
	*Format
	doubt   error  // about the first number that depends on the decimal mark
	summary []byte // the latest row, if it is the first to call itself a total
	claims  int    // rows that do
}

func (l *learner) see(row *lines) {
	if l.learnt {
		return
	}
	l.summary = nil
	if first, _ := clean(row.cells[0]); len(row.cells) > 1 && saysTotal(first) {
		if l.claims++; l.claims == 1 {
			l.summary = bytes.Clone(row.scanner.Bytes())
		}
	}
	for i := 0; l.decimal == 0 && i < len(l.wanted); i++ {
		if !l.wanted[i].Numeric || l.places[i] >= len(row.cells) {
			continue
		}
		text, _ := clean(row.cells[l.places[i]]) // Parse reports it.
		var doubtful bool
		if l.decimal, doubtful = table.MarkOf(text); doubtful && l.doubt == nil && !l.plainlyPoint(text) {
			l.doubt = fmt.Errorf("line %d, column %q: the mark in %q may be a decimal one or stand between thousands, "+
				"and no other number tells; set decimal: point or decimal: comma", row.span.Number, l.wanted[i].Name, text)
		}
	}
}

// plainlyPoint reports whether a doubtful number is one such as 1.234 in a file that shows no sign of decimal commas.
func (l *learner) plainlyPoint(text []byte) bool {
	return (l.separator == ',' || l.separator == lone) && !slices.Contains(text, ',')
}

func saysTotal(cell []byte) bool {
	cell = bytes.TrimSuffix(cell, []byte(":"))
	return len(cell) > 0 && cell[0] > '9' &&
		slices.ContainsFunc(totalWords, func(word string) bool { return bytes.EqualFold(cell, []byte(word)) })
}

func (l *learner) finish() error {
	switch {
	case l.learnt:
	case l.decimal == 0 && l.doubt != nil:
		return l.doubt
	default:
		l.learnt, l.totals = true, l.summary
	}
	return nil
}
