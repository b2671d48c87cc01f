package tables_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/pipe/pipe/stages"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

func csvOf(fields string) string { return "{csv: {path: t.csv, fields: {" + fields + "}}}" }

func TestTablesAsPeopleSaveThemGiveTheSameSamples(t *testing.T) {
	const clean = "size_cm,n,city\n1234.5,2,Zürich\n-0.25,3,\"A, \"\"B\"\"\"\n"
	encoded := func(text string, err error) string { sourcetest.Must(t, err); return text }
	for name, text := range map[string]string{
		"clean":          clean,
		"BOM and CRLF":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(clean, "\n", "\r"),
		"no last LF":     strings.TrimSuffix(clean, "\n"),
		"gzip":           gzipped(clean),
		"UTF-16":         encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"bare UTF-16 BE": encoded(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(clean)),
		"Windows-1252":   encoded(charmap.Windows1252.NewEncoder().String(clean)),
		"split accent":   strings.ReplaceAll(clean, "ü", "u\u0308"),
		"title":          "City,,\n,,\n# Exported: 1; 2\n" + clean,
		"blank rows":     "\n" + strings.ReplaceAll(clean, "\n", "\n,,\n  \n"),
		"header's case":  strings.Replace(clean, "size_cm,n,city", " Size CM , N,\"CITY \"", 1),
		"semicolons":     "size_cm;n;city\n1.234,5;2;Zürich\n−0,25;3;A, \"B\"\n",
		"tabs":           "city\t\tn\tsize_cm\nZürich\t\t2\t1\u00a0234,5\nA, \"B\"\t\t3,0\t-,25\n",
		"sep line":       "sep=:\nsize_cm:n:city\n1,234.5:2:Zürich\n-.25:+3:A, \"B\"\n",
		"spaces":         "size_cm, n, city, note,\n 1234.5 , \"2\" , Zürich, \"two\nlines\",\n-25e-2, 3.0, \"A, \"\"B\"\"\", 5\",\n",
	} {
		t.Run(name, func(t *testing.T) {
			d := sourcetest.Dataset(t, csvOf("x: [size_cm, n], label: {columns: city, classes: auto, dtype: uint8}"), "", sourcetest.Files{"t.csv": text})
			sourcetest.WantSamples(t, d, "float32[2][1234.5 2] uint8[][1]", "float32[2][-0.25 3] uint8[][0]")
			if want := []string{`A, "B"`, "Zürich"}; !slices.Equal(d.Classes(), want) {
				t.Errorf("got the classes %q, want %q", d.Classes(), want)
			}
		})
	}
}

func TestTablesThatWouldBeMisreadAreRefused(t *testing.T) {
	for _, c := range []struct{ text, fields, want string }{
		{"a;b\n1.234;1\n", "x: a", "set decimal: point or decimal: comma"},
		{"a,b\n\"1,234\",1\n", "x: a", "set decimal: point or decimal: comma"},
		{"a;b\n1,5;1\n2.5;1\n", "x: a", `line 3: in "a", "2.5" has another decimal mark`},
		{"a,b\n1,5,2\n", "x: a", "line 2: the row has 3 cells but the header has 2"},
		{"a,b\n1,2\n\n3\n", "x: a", "line 4: the row ends after 1"},
		{"a,b\n1,\"x\n2,y\n", "x: a", "line 2: a cell opens a quote"},
		{"a,b\n1,\"x\n2,\"y\"\n", "x: a", "line 2: a cell opens a quote"},
		{"n,a\n\"x\ny\",1\ny,\n", "x: a", `line 4: in "a", the cell is empty; give field "x" the option missing`},
		{"a\n1\n\"\"\n", "x: a", "line 3: in \"a\", the cell is empty"},
		{"n,a\nx,1\ny,2\nTotal,3\n", "x: a", "line 4: this last row looks like the totals"},
		{"a\n0x10\n", "x: a", `"0x10" is not a number`},
		{"a\n1.5\n", "x: {columns: a, dtype: int32}", "int32 cannot hold 1.5"},
		{"a\n256\n", "x: {columns: a, dtype: uint8}", "uint8 cannot hold 256"},
		{"a\n1e5\n", "x: {columns: a, dtype: float16}", "float16 cannot hold 100000"},
		{"a\ncow\n", "x: {columns: a, classes: [cat, dog]}", `"cow" is not among the classes`},
		{"Title\nweight,b\n1,2\n", "x: wieght", `no column "wieght"; did you mean "weight"?`},
		{"A,a \n1,2\n", "x: 'a '", "could be column 1"},
		{"a,b\n", "x: a", "holds no samples"},
		{"", "x: a", "there is no header"},
		{"PK\x03\x04", "x: a", "save the sheet as CSV"},
		{pngOf(1, 1), "x: a", "not text"},
		{gzipped("a\n1\n2\n")[:20], "x: a", "cut off"},
	} {
		sourcetest.WantRefusal(t, csvOf(c.fields), sourcetest.Files{"t.csv": c.text}, "t.csv", c.want)
	}
}

func TestFaultyFieldsAreRefused(t *testing.T) {
	for fields, want := range map[string]string{
		"x: []":                            "at least one column",
		"x: {columns: a, classes: [b, b]}": "none twice",
		"x: {columns: a, dtype: uint8, missing: -1}":    "cannot hold the missing value",
		"x: {columns: a, decode: image, missing: 0}":    "decode takes one column",
		"x: {columns: a, decode: raw}":                  "no bytes to decode",
		"x: {columns: a, classes: all}":                 "auto",
		"x: {columns: a, missing: mode}":                "median",
		"x: {columns: a, missing: [1, 2]}":              "2 numbers for 1 columns",
		"x: {columns: a, classes: auto, missing: mean}": "classes have no mean",
		"x: {columns: a, split: ''}":                    "takes a separator",
		"x: {columns: a, channels: 3}":                  "add decode: image",
		"x: {columns: a, decode: image, path: train}":   "train/{}.png",
		"x: 'b*'":                                      `no column matches "b*"`,
		"x: {columns: '*', except: lable}":             `except has "lable"`,
		"x: {columns: '*', except: A}":                 "leaves no column",
		"x: {columns: a, classes: [b], missing: skip}": "leaves none",
	} {
		sourcetest.WantRefusal(t, csvOf(fields), sourcetest.Files{"t.csv": "a\n1\n"}, want)
	}
}

func TestTheDecimalMarkComesFromTheWholeFileOrTheSpec(t *testing.T) {
	late := "a;b\n" + strings.Repeat("1.000;"+strings.Repeat("x", 1000)+"\n", 1100) + "0,5;x\n"
	sourcetest.WantSamples(t, sourcetest.Dataset(t, csvOf("x: a"), "take: 1", sourcetest.Files{"t.csv": late}), "float32[][1000]")
	sourcetest.WantSamples(t, sourcetest.Dataset(t, csvOf("x: a"), "", sourcetest.Files{"t.csv": "a,b\n1.250,1\n"}), "float32[][1.25]")
	sourcetest.WantSamples(t, sourcetest.Dataset(t, csvOf("x: a"), "", sourcetest.Files{"t.csv": "a\n1,5\n"}), "float32[][1.5]")
	sourcetest.WantSamples(t, sourcetest.Dataset(t, "{csv: {path: t.csv, decimal: comma, fields: {x: a}}}", "", sourcetest.Files{"t.csv": "a;b\n1.250;1\n"}), "float32[][1250]")
}

func TestCompilingReadsOnlyTheStartOfATable(t *testing.T) {
	d := sourcetest.Dataset(t, csvOf("x: a"), "", sourcetest.Files{"t.csv": "a,b\n" + strings.Repeat("1,"+strings.Repeat("x", 1000)+"\n", 1100) + "oops,x\n"})
	got, err := sourcetest.ReadPass(t, d, stages.Position{})
	if sourcetest.WantError(t, err, "line 1102", "oops"); len(got) != 1100 {
		t.Errorf("got %d samples before the fault, want 1100", len(got))
	}
}

func TestGapsAreFilledOrSkipped(t *testing.T) {
	table := sourcetest.Files{"t.csv": "a,c\n1,cat\n,dog\nNA,cat\n4,cow\n5,dog\n"}
	sourcetest.WantSamples(t, sourcetest.Dataset(t, csvOf("x: {columns: [a], missing: -1}, c: {columns: c, classes: [dog, cat], missing: 2}"), "batch: 9", table),
		"float32[5 1][1 -1 -1 4 5] float32[5][1 0 1 2 0]")
	sourcetest.WantSamples(t, sourcetest.Dataset(t, csvOf("x: {columns: a, missing: skip}, c: {columns: c, classes: [dog, cat], missing: skip}"), "batch: 9", table),
		"float32[2][1 5] float32[2][1 0]")
	sourcetest.WantRefusal(t, csvOf("x: {columns: a, missing: skip}"), sourcetest.Files{"t.csv": "a\n1\nNA\ntwo\n"}, `"two" is not a number`)
}

func TestOnErrorSkipLeavesOutBadRows(t *testing.T) {
	d := sourcetest.Dataset(t, "{csv: {path: t.csv, on_error: skip, fields: {x: a}}}", "batch: 9", sourcetest.Files{"t.csv": "n,a\n-,kg\nx,1\ny\nz,2\nSum,3\n"})
	sourcetest.WantSamples(t, d, "float32[2][1 2]")
}

func TestOtherDatasetsUseTheTrainingClasses(t *testing.T) {
	spec := "train: {source: " + csvOf("label: {columns: c, classes: auto}") + "}\n" +
		"validation: {source: {csv: {path: v.csv, fields: {label: {columns: c, classes: auto, missing: -1}}}}, stages: [batch: 9]}"
	d := sourcetest.Load(t, spec, sourcetest.Files{"t.csv": "c\n10\n2\n1\n", "v.csv": "c\n10\n3\n2\n"}, stages.Part{})
	sourcetest.WantSamples(t, d.Validation, "float32[3][2 -1 1]")
	again := sourcetest.Load(t, string(d.Resolved.YAML()), nil, stages.Part{})
	if want := []string{"1", "2", "10"}; !slices.Equal(again.Train.Classes(), want) || !slices.Equal(again.Validation.Classes(), want) {
		t.Errorf("want the classes %q in both datasets of\n%s", want, d.Resolved.YAML())
	}
}

func TestEachFoldMeasuresItsOwnClasses(t *testing.T) {
	spec := "train: {source: " + csvOf("label: {columns: c, classes: auto, missing: -1}") + "}\nvalidation: {stages: [batch: 9]}"
	var got []string
	for fold := range 2 {
		d := sourcetest.Load(t, spec, sourcetest.Files{"t.csv": "c\na\nb\nb\nc\nc\n"}, stages.Part{Folds: 2, Fold: fold})
		held, err := sourcetest.ReadPass(t, d.Validation, stages.Position{})
		sourcetest.Must(t, err)
		got = append(got, fmt.Sprint(d.Validation.Classes(), held))
	}
	if want := []string{"[b c] [float32[3][-1 0 1]]", "[a b c] [float32[2][1 2]]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestClassesThatDifferOnlyInCaseAreWarnedOf(t *testing.T) {
	d := sourcetest.Load(t, "train: {source: "+csvOf("x: {columns: c, classes: auto}")+"}", sourcetest.Files{"t.csv": "c\ncat\nCat\n"}, stages.Part{})
	if warnings := d.Faults.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0].Message, `"Cat" and "cat"`) {
		t.Errorf("got the warnings %q", warnings)
	}
}

func TestACellCanNameAnImage(t *testing.T) {
	beside := sourcetest.Files{"t.csv": "file,n\na.png,1\nb.png,2\n", "a.png": pngOf(1, 7), "b.png": pngOf(3, 1, 2, 3, 4, 5, 6)}
	sourcetest.WantSamples(t, sourcetest.Dataset(t, csvOf("x: {columns: file, decode: image}"), "", beside), "uint8[1 1 3][7 7 7]", "uint8[1 2 3][1 2 3 4 5 6]")
}

func TestSeveralTablesResumeExactly(t *testing.T) {
	beside := sourcetest.Files{"1.csv": "a,b\n0,0\n1,0\n2,0\n", "2.csv": "a\n", "3.csv": gzipped("b;a\n0;3\n0;4\n"), "10.csv": gzipped("a\n5\n6\n")}
	const source = "{csv: {path: '*.csv', fields: {x: a}}}"
	sourcetest.WantSamples(t, sourcetest.Dataset(t, source, "batch: 9", beside), "float32[7][0 1 2 3 4 5 6]")
	sourcetest.WantResumes(t, source, beside, 7)
}
