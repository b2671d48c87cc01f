package tables_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

type storedFile struct {
	Bytes []byte `parquet:"bytes"`
	Path  string `parquet:"path"`
}

type parquetRow struct {
	ID    int64      `parquet:"id"`
	Big   uint32     `parquet:"big"`
	OK    bool       `parquet:"ok"`
	Price int32      `parquet:"price,decimal(2:9)"`
	Maybe *float64   `parquet:"maybe"`
	List  []float32  `parquet:"list,list"`
	Kind  string     `parquet:"kind,dict"`
	Image storedFile `parquet:"image"`
	When  time.Time  `parquet:"when"`
}

// parquetFile has three rows a group, and tiny pages.
func parquetFile(t *testing.T, rows ...parquetRow) sourcetest.Files {
	var out bytes.Buffer
	sourcetest.Must(t, parquet.Write(&out, rows, parquet.MaxRowsPerRowGroup(3), parquet.PageBufferSize(16), parquet.Compression(&parquet.Snappy)))
	return sourcetest.Files{"t.parquet": out.String()}
}

func twoRows(t *testing.T) sourcetest.Files {
	return parquetFile(t,
		parquetRow{ID: -1, Big: 1 << 31, OK: true, Price: -250, List: []float32{1, 2}, Kind: "dog", Image: storedFile{[]byte(pngOf(1, 9)), "b"}},
		parquetRow{ID: 2, Price: 25, Maybe: new(0.1), List: []float32{3, 4}, Kind: "cat", Image: storedFile{[]byte(pngOf(1, 8)), "a"}})
}

func parquetOf(fields string) string { return "{parquet: {path: t.parquet, fields: {" + fields + "}}}" }

func TestParquetColumnsKeepTheirValues(t *testing.T) {
	for field, want := range map[string]string{
		"{columns: ID, dtype: int8}":    "int8[2][-1 2]",
		"{columns: big, dtype: uint32}": "uint32[2][2.147483648e+09 0]",
		"[ok, list, price]":             "float32[2 4][1 1 2 -2.5 0 3 4 0.25]",
		"list":                          "float32[2 2][1 2 3 4]",
		"{columns: maybe, dtype: float64, missing: -1}": "float64[2][-1 0.1]",
		"{columns: kind, classes: auto}":                "float32[2][1 0]",
		"{columns: image.path, classes: [b, a]}":        "float32[2][0 1]",
		"{columns: image, decode: image}":               "uint8[2 1 1 1][9 8]",
	} {
		sourcetest.WantSamples(t, sourcetest.Dataset(t, parquetOf("x: "+field), "batch: 2", twoRows(t)), want)
	}
	raw := parquetFile(t, parquetRow{Image: storedFile{Bytes: []byte{1, 0, 0, 1}}})
	sourcetest.WantSamples(t, sourcetest.Dataset(t, parquetOf("x: {columns: image, decode: raw, dtype: int16}"), "", raw), "int16[2][1 256]")
}

func TestParquetGivesNoZeroForWhatIsNotThere(t *testing.T) {
	for field, want := range map[string]string{
		"maybe": `row 1: in "maybe", the cell is empty`,
		"pirce": `did you mean "price"?`,
		"kind":  "classes: auto",
		"image": "set decode",
		"when":  "save it as numbers",
	} {
		sourcetest.WantRefusal(t, parquetOf("x: "+field), twoRows(t), "t.parquet", want)
	}
	ragged := parquetFile(t, parquetRow{List: []float32{1, 2}}, parquetRow{List: []float32{1, 2, 3}})
	sourcetest.WantRefusal(t, parquetOf("x: list"), ragged, "row 2", "there are 3 values")
	whole := twoRows(t)["t.parquet"]
	sourcetest.WantRefusal(t, parquetOf("x: id"), sourcetest.Files{"t.parquet": whole[:len(whole)/2]}, "t.parquet", "cut off")
	sourcetest.WantRefusal(t, parquetOf("x: id"), sourcetest.Files{"t.parquet": "id\n1\n"}, "t.parquet", "not a Parquet file")
}

func TestParquetResumesExactly(t *testing.T) {
	rows := make([]parquetRow, 10)
	for i := range rows {
		rows[i].List = []float32{float32(i), 1, 2, 3, 4}
	}
	sourcetest.WantResumes(t, parquetOf("x: list"), parquetFile(t, rows...), len(rows))
}

func TestAnImageWithoutBytesIsReadFromItsPath(t *testing.T) {
	type file struct {
		Bytes []byte `parquet:"bytes,optional"`
		Path  string `parquet:"path"`
	}
	type row struct {
		Image file `parquet:"image"`
	}
	var out bytes.Buffer
	sourcetest.Must(t, parquet.Write(&out, []row{{file{nil, "a.png"}}, {file{[]byte(pngOf(1, 2)), "absent.png"}}, {file{nil, "c.png"}}}))
	beside := sourcetest.Files{"t.parquet": out.String(), "a.png": pngOf(1, 1), "c.png": pngOf(1, 3)}
	sourcetest.WantSamples(t, sourcetest.Dataset(t, parquetOf("x: {columns: image, decode: image}"), "batch: 3", beside), "uint8[3 1 1 1][1 2 3]")
}

func TestPartitionFoldersGiveColumns(t *testing.T) {
	type row struct {
		X     int64 `parquet:"x"`
		Index int64 `parquet:"__index_level_0__"`
	}
	beside := sourcetest.Files{"lr=1/ds/_SUCCESS": "", "lr=1/ds/_metadata": "junk", "lr=1/ds/_temporary/0": "junk"}
	for i, folder := range []string{"year=9/city=New%20York", "year=10/city=Bern", "year=10/city=__HIVE_DEFAULT_PARTITION__"} {
		var out bytes.Buffer
		sourcetest.Must(t, parquet.Write(&out, []row{{int64(i + 1), 99}}))
		beside["lr=1/ds/"+folder+"/part.parquet"] = out.String()
	}
	for _, path := range []string{"lr=1/ds", "lr=1/ds/*/*/*.parquet"} {
		d := sourcetest.Dataset(t, "{parquet: {path: '"+path+"', id: x, fields: {x: {columns: '*', except: city}, label: {columns: city, classes: auto, missing: -1}}}}", "batch: 3", beside)
		sourcetest.WantSamples(t, d, "float32[3 2][1 9 2 10 3 10] float32[3][1 0 -1]")
		if d.Classes()[1] != "New York" || d.SampleName(2) != "3" {
			t.Errorf("got the classes %q and the name %q", d.Classes(), d.SampleName(2))
		}
	}
}
