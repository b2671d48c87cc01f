package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// absent fills the cell of a figure that was not measured.
const absent = "–"

// table starts a Markdown table, whose rows follow as they are measured.
func (b *bench) table(caption string, columns ...string) {
	fmt.Fprintf(b.out, "%s\n\n", caption)
	b.row(columns...)
	fmt.Fprintf(b.out, "|---|%s\n", strings.Repeat("--:|", len(columns)-1))
}

func (b *bench) row(cells ...string) { fmt.Fprintf(b.out, "| %s |\n", strings.Join(cells, " | ")) }

// formatNumber writes three significant digits, or all the digits before the point if there are more.
func formatNumber(x float64) string {
	if x <= 0 {
		return absent
	}
	return strconv.FormatFloat(x, 'f', max(2-int(math.Floor(math.Log10(x))), 0), 64)
}

func ratio(x, base float64) string {
	if x <= 0 || base <= 0 {
		return absent
	}
	return fmt.Sprintf("%.2f×", x/base)
}

// spread is (slowest − fastest) / median, to follow a figure. One measurement has none.
func spread(times []float64) string {
	if len(times) < 2 {
		return ""
	}
	return fmt.Sprintf(" (%.0f%%)", 100*(slices.Max(times)-slices.Min(times))/median(times))
}
