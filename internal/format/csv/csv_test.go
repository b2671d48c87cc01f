package csv

import (
	"bytes"
	"encoding/csv"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/pipe/pipe/internal/format/table"
)

// read gives the columns a and b of each row.
func read(text []byte) ([][]string, error) {
	return readColumns(text, Options{Columns: []Column{{Name: "a", Numeric: true}, {Name: "b"}}})
}

func readColumns(text []byte, o Options) (rows [][]string, _ error) {
	f, err := Sniff(bytes.NewReader(text), o)
	if err != nil {
		return nil, err
	}
	var row table.Row
	for span, err := range f.Split(iotest.OneByteReader(bytes.NewReader(text))) {
		if err == nil {
			err = f.Parse(text[span.Start:][:span.Size], &row)
		}
		if err != nil {
			return rows, err
		}
		var cells []string
		for _, column := range row.Columns {
			cells = append(cells, column[0].String())
		}
		rows = append(rows, cells)
	}
	return rows, nil
}

func TestWhatEncodingCSVWritesIsReadBack(t *testing.T) {
	cell := rapid.StringMatching(`[xé"][x,;|" \t\n]{0,4}[x"]`)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.SliceOfN(cell, 2, 2), 0, 5).Draw(t, "rows")
		var text bytes.Buffer
		w := csv.NewWriter(&text)
		w.Comma = rapid.SampledFrom([]rune(",;|\t")).Draw(t, "separator")
		if err := w.WriteAll(append([][]string{{"a", "b"}}, want...)); err != nil {
			t.Fatal(err)
		}
		if got, err := read(text.Bytes()); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("%q: got %q and the error %v", &text, got, err)
		}
	})
}

func TestAWideHeaderIsFound(t *testing.T) {
	gap := strings.Repeat("pixel,", 20_000)
	got, err := read([]byte("a," + gap + "b\n1," + gap + "2\n"))
	if err != nil || len(got) != 1 || !slices.Equal(got[0], []string{"1", "2"}) {
		t.Errorf("got %q and the error %v", got, err)
	}
}

func TestTooManyColumnsAreRefused(t *testing.T) {
	text := []byte("a" + strings.Repeat(",c", table.MaxColumns) + "\n1\n")
	for _, o := range []Options{{Columns: []Column{{Name: "a"}}}, {Columns: []Column{{Name: "0"}}, NoHeader: true}} {
		if _, err := readColumns(text, o); err == nil || err.Error() != "line 1: the row is over the limit of 1048576 columns" {
			t.Errorf("got the error %.200v", err)
		}
	}
}

func TestARowCanStraddleTheBufferAnywhere(t *testing.T) {
	const row = "1,\"x\"\"\"\r\n"
	for shift := range len(row) {
		got, err := read([]byte("a,b\r\n" + strings.Repeat(" ", shift) + strings.Repeat(row, 8000)))
		if err != nil || len(got) != 8000 || slices.ContainsFunc(got, func(cells []string) bool { return cells[1] != `x"` }) {
			t.Errorf("shifted by %d: got %d rows and the error %v", shift, len(got), err)
		}
	}
}

func TestEndlessRowsAreRefused(t *testing.T) {
	for _, filler := range []string{",", "\n"} {
		if _, err := read([]byte("a,b\n" + strings.Repeat(filler, maxBlankRows+1))); err == nil || !strings.Contains(err.Error(), "over the limit") {
			t.Errorf("%q: got the error %v", filler, err)
		}
	}
}

func FuzzSniff(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,2\n", "\ufeffTitle\r\n\r\nA;\"b\"\r\n1.234,5;\"x\"\"\"\r\nTotal;3", "sep=:\ra:b\r1:\xfc\r::\r",
		"\xff\xfea\x00\t\x00b\x00\n\x001\x00\t\x002\x00", "b|a|\n\"x\ny\"| 1,234 |\n\"", "sep=a\na\n",
	} {
		f.Add([]byte(seed))
	}
	for _, seed := range []string{"\"a\"\t\"b\"\n\"1\"\t2\t3\n", "1,5;[1 2];\n\n2;\"3 4\";x\n", "sep=:\n1:2"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		columns := []Column{{Name: "1", Numeric: true, Split: " "}}
		for _, o := range []Options{{Columns: columns, NoHeader: true}, {Columns: columns, Names: []string{"0", "1"}}} {
			_, _ = readColumns(data, o)
		}
		text, err := io.ReadAll(FromUTF16(bytes.NewReader(data)))
		if err != nil {
			t.Fatal(err)
		}
		rows, _ := read(text) // The rows before a fault count too.
		for _, cell := range slices.Concat(rows...) {
			if !utf8.ValidString(cell) || cell != strings.TrimSpace(cell) {
				t.Errorf("the cell %q is not trimmed UTF-8", cell)
			}
		}
	})
}
