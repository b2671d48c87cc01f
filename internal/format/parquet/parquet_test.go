package parquet

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/pipe/pipe/internal/format/table"
)

func smallFile(t testing.TB, options ...parquet.WriterOption) []byte {
	type row struct {
		Number *float64
		List   []int32 `parquet:",list"`
		Text   string  `parquet:",dict"`
	}
	var out bytes.Buffer
	rows := []row{{new(0.1), []int32{1, -2}, "a"}, {nil, nil, "b"}, {new(2.5), []int32{3}, "a"}}
	if err := parquet.Write(&out, rows, append(options, parquet.MaxRowsPerRowGroup(2))...); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// read fails the test if rows go missing without an error.
func read(t *testing.T, file []byte) (rows []string, _ error) {
	r, err := Open(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), []Column{{Name: "number"}, {Name: "list"}, {Name: "text"}}, nil)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(r, 1<<20))
	if err != nil || len(content) == 1<<20 {
		return nil, err
	}
	var row table.Row
	f := Format{Columns: 3}
	for span, err := range f.Split(bytes.NewReader(content)) {
		if err == nil {
			err = f.Parse(content[span.Start:][:span.Size], &row)
		}
		if err != nil {
			return nil, err
		}
		rows = append(rows, fmt.Sprint(row.Columns))
	}
	if len(rows) != r.Len() {
		t.Errorf("got %d of %d rows, and no error", len(rows), r.Len())
	}
	return rows, nil
}

func TestRowsAreReadFromEitherKindOfPage(t *testing.T) {
	const want = "[[0.1] [1 -2] [a]] [[] [] [b]] [[2.5] [3] [a]]"
	for version := 1; version <= 2; version++ {
		if rows, err := read(t, smallFile(t, parquet.DataPageVersion(version))); err != nil || strings.Join(rows, " ") != want {
			t.Errorf("version %d: got %q and the error %v, want %s", version, rows, err, want)
		}
	}
}

func TestAFooterCannotClaimMoreThanItHolds(t *testing.T) {
	const footer = "\x15\x02\x19\xfc\xff\xff\xff\xff\x07" // A schema of 2³¹ − 1 columns.
	if _, err := read(t, []byte(magic+footer+"\x09\x00\x00\x00"+magic)); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got the error %v", err)
	}
}

func FuzzRows(f *testing.F) {
	f.Add(smallFile(f))
	f.Add(smallFile(f, parquet.DataPageVersion(1), parquet.Compression(&parquet.Snappy)))
	f.Fuzz(func(t *testing.T, file []byte) { _, _ = read(t, file) })
}
