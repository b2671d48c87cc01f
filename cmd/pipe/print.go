package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/pipe/pipe/schema"
)

// printable replaces control characters, so that text from a user's file cannot send escape codes to the terminal.
type printable struct{ io.Writer }

func (p printable) Write(text []byte) (int, error) {
	_, err := p.Writer.Write(bytes.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text))
	return len(text), err
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func printFaults(w io.Writer, errors, warnings []schema.Fault) {
	for _, fault := range errors {
		printFault(w, fault)
	}
	for _, fault := range warnings {
		fault.Message = fmt.Sprintf("warning: %s [%s]", fault.Message, fault.Name)
		printFault(w, fault)
	}
}

func printFault(w io.Writer, fault schema.Fault) {
	fmt.Fprintln(w, fault.Error())
	if excerpt := fault.Excerpt(); excerpt != "" {
		fmt.Fprintln(w, strings.TrimRight(excerpt, "\n"))
	}
}

// table gathers rows, and lines their cells up.
type table struct{ rows [][]any }

func (t *table) row(cells ...any) { t.rows = append(t.rows, cells) }

// texts adds a row of some groups of cells.
func (t *table) texts(groups ...[]string) {
	var cells []any
	for _, cell := range slices.Concat(groups...) {
		cells = append(cells, cell)
	}
	t.row(cells...)
}

func (t *table) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range t.rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = fmt.Sprint(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // A Builder cannot fail.
	return text.String()
}

// grouped writes a count with commas.
func grouped(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func rate(perSecond float64) string {
	if perSecond >= 1000 {
		return grouped(int(perSecond + 0.5))
	}
	return strconv.FormatFloat(perSecond, 'g', 4, 64)
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}
