package tables_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/stages"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

// twoTables is a spec whose training set reads t.csv, and whose validation set reads v.csv in one batch.
func twoTables(trainFields, validationFields string) string {
	return "train: {source: " + csvOf(trainFields) + ", stages: [batch: 9]}\n" +
		"validation: {source: {csv: {path: v.csv, fields: {" + validationFields + "}}}, stages: [batch: 9]}"
}

// recalled compiles the validation set as a later run does: from what the training set's findings store.
func recalled(t *testing.T, spec string, beside sourcetest.Files, train *stages.Dataset) *stages.Dataset {
	stored, err := json.Marshal(train.Findings())
	sourcetest.Must(t, err)
	var findings stages.Findings
	sourcetest.Must(t, json.Unmarshal(stored, &findings))
	d := sourcetest.Load(t, spec, beside, stages.Part{})
	return stages.Compile(d.ValidationSpec, stages.Env{Name: "validation", Train: findings.Train()}, &d.Faults)
}

func TestColumnsCanGoByPosition(t *testing.T) {
	for _, text := range []string{
		"1.5,2,a\n3,4,b\n", "\ufeff\n1,5;2;a\r\n3;4;b", "1.5\t2\t\"a,b\"\n3\t4\t\"b,c\"\n", "1.5,2,\"a;b\"\n3,4,\"b;c\"\n", "sep=:\n1.5:2:a\n3:4:b\n",
	} {
		for _, options := range []string{"fields: {x: [0, 1], c: {columns: 2, classes: auto}}", "names: [p, q, r], fields: {x: '[pq]', c: {columns: r, classes: auto}}"} {
			d := sourcetest.Dataset(t, "{csv: {path: t.csv, header: false, "+options+"}}", "batch: 2", sourcetest.Files{"t.csv": text})
			sourcetest.WantSamples(t, d, "float32[2 2][1.5 2 3 4] float32[2][0 1]")
		}
	}
	renamed := sourcetest.Dataset(t, "{csv: {path: t.csv, names: [p, q], fields: {x: q}}}", "", sourcetest.Files{"t.csv": "a,a\n1,2\n"})
	sourcetest.WantSamples(t, renamed, "float32[][2]")

	table := sourcetest.Files{"t.csv": "5.1,3.5,a\n4.9,3.0\n"}
	for options, want := range map[string]string{
		"fields: {x: [0, 1]}":                          "set header: false",
		"fields: {x: width}":                           "set header: false",
		"header: false, fields: {x: width}":            "list them under names",
		"header: false, fields: {x: 0}":                "line 2: the row ends after 2 of the first row's 3",
		"header: false, names: [p, q], fields: {x: p}": "names lists 2 columns, but the first row has 3",
	} {
		sourcetest.WantRefusal(t, "{csv: {path: t.csv, "+options+"}}", table, want)
	}
}

func TestRowNamesOfRAreSkipped(t *testing.T) {
	sourcetest.WantSamples(t, sourcetest.Dataset(t, csvOf("x: '*'"), "", sourcetest.Files{"t.csv": "\"a\"\t\"b\"\n\"r1\"\t1.5\t2\n"}), "float32[2][1.5 2]")
	sourcetest.WantSamples(t, sourcetest.Dataset(t, csvOf("x: [a, b c]"), "", sourcetest.Files{"t.csv": "\"a\" \"b c\"\n\"r 1\" 1.5 2\n"}), "float32[2][1.5 2]")
	sourcetest.WantRefusal(t, csvOf("x: a"), sourcetest.Files{"t.csv": "a b c\n1 2 3\n"}, `"sep= "`)
	sourcetest.WantRefusal(t, csvOf("x: a"), sourcetest.Files{"t.csv": "a,b\nr1,1.5,2\n"}, "row name")
}

func TestGlobsChooseColumnsInTheFilesOrder(t *testing.T) {
	table := sourcetest.Files{"t.csv": "Export\n,p10,label,p2,km/h,p[2],P3\n9,1,2,3,4,5,6\n"}
	for field, want := range map[string]string{
		"'p*'":                                  "float32[3][1 3 5]",
		"'k*'":                                  "float32[1][4]",
		"'L*'":                                  "float32[1][2]",
		"'p[2]'":                                "float32[][5]",
		"[label, '*']":                          "float32[6][2 1 3 4 5 6]",
		"{columns: '*', except: [Label, 'p*']}": "float32[2][4 6]",
	} {
		sourcetest.WantSamples(t, sourcetest.Dataset(t, csvOf("x: "+field), "", table), want)
	}
	sourcetest.WantSamples(t, sourcetest.Dataset(t, csvOf("x: 'size_*'"), "", sourcetest.Files{"t.csv": "Size 1,sized,Size-2\n1,2,3\n"}), "float32[2][1 3]")
}

func TestGlobbedColumnsKeepTheTrainingOrder(t *testing.T) {
	const field = "x: {columns: '*', except: label}"
	spec, beside := twoTables(field, field), sourcetest.Files{"t.csv": "a,label,b\n1,0,2\n", "v.csv": "B,a\n4,3\n"}
	d := sourcetest.Load(t, spec, beside, stages.Part{})
	sourcetest.WantSamples(t, d.Validation, "float32[1 2][3 4]")
	wantNoWarning(t, d)
	sourcetest.WantSamples(t, recalled(t, spec, beside, d.Train), "float32[1 2][3 4]")

	beside["v.csv"] = "a,id\n3,4\n"
	wantWarning(t, sourcetest.Load(t, spec, beside, stages.Part{}), "columns_differ", `"b"`)
}

func TestACellCanHoldAList(t *testing.T) {
	for separator, cell := range map[string]string{" ": "[ 1  2.5\t3]", ",": `"[1, 2.5, 3]"`, ";": "1;2.5;3", "|": "1|2.5| 3"} {
		table := sourcetest.Files{"t.csv": "n,v\n0," + cell + "\n0,NA\n"}
		d := sourcetest.Dataset(t, csvOf("n: n, x: {columns: v, missing: -1, split: '"+separator+"'}"), "batch: 2", table)
		sourcetest.WantSamples(t, d, "float32[2][0 0] float32[2 3][1 2.5 3 -1 -1 -1]")
		sourcetest.WantRefusal(t, csvOf("n: n, x: v"), table, fmt.Sprintf("split: %q", separator))
	}
	sourcetest.WantRefusal(t, csvOf("x: {columns: v, split: ' '}"), sourcetest.Files{"t.csv": "v\n1 2\n3 4 5\n"}, "line 3", "there are 3 values")
}

func TestOneHotGivesAValueForEachClass(t *testing.T) {
	table := sourcetest.Files{"t.csv": "p,q,tags\nb,a,c|a\nc,,b\n"}
	for field, want := range map[string]string{
		"columns: p": "float32[2 2][1 0 0 1]",
		"columns: [p, q], classes: auto, missing: -1":              "float32[2 6][0 1 0 1 0 0 0 0 1 0 0 0]",
		"columns: p, classes: [b, other], missing: 1, dtype: int8": "int8[2 2][1 0 0 1]",
		"columns: tags, split: '|'":                                "float32[2 3][1 0 1 0 1 0]",
	} {
		sourcetest.WantSamples(t, sourcetest.Dataset(t, csvOf("x: {one_hot: true, "+field+"}"), "batch: 2", table), want)
	}
	const field = "x: {columns: p, one_hot: true}"
	table["v.csv"] = "p\nc\n"
	d := sourcetest.Load(t, twoTables(field, field), table, stages.Part{})
	sourcetest.WantSamples(t, d.Validation, "float32[1 2][0 1]")
	sourcetest.WantSamples(t, recalled(t, twoTables(field, field), table, d.Train), "float32[1 2][0 1]")
}

func TestGapsAreFilledWithWhatTheTrainingSetMeasured(t *testing.T) {
	beside := sourcetest.Files{"t.csv": "a,b,y\n1,10,0\n2,,0\n9,25,0\n,NA,0\n1000,1000,\n", "v.csv": "a,b\n,NA\n7,8\n"}
	for _, c := range []struct{ train, validation, want string }{
		{"mean", "mean", "float32[2 2][4 17.5 7 8]"},
		{"median", "median", "float32[2 2][2 17.5 7 8]"},
		{"0", "median", "float32[2 2][2 17.5 7 8]"},
		{"mean", "mean, dtype: int32", "int32[2 2][4 18 7 8]"},
	} {
		spec := twoTables("x: {columns: [a, b], missing: "+c.train+"}, y: {columns: y, missing: skip}", "x: {columns: [a, b], missing: "+c.validation+"}")
		d := sourcetest.Load(t, spec, beside, stages.Part{})
		sourcetest.WantSamples(t, d.Validation, c.want)
		sourcetest.WantSamples(t, recalled(t, spec, beside, d.Train), c.want)

		resolved := string(d.Resolved.YAML())
		if strings.Contains(resolved, "missing: me") {
			t.Errorf("the measured values are not recorded in\n%s", resolved)
		}
		again := sourcetest.Load(t, resolved, nil, stages.Part{})
		if sourcetest.WantSamples(t, again.Validation, c.want); again.Resolved.Diff(d.Resolved) != nil {
			t.Errorf("the resolved spec reads back with changes in %q", again.Resolved.Diff(d.Resolved))
		}
	}
	sourcetest.WantRefusal(t, csvOf("x: {columns: [a, b], missing: mean}"), sourcetest.Files{"t.csv": "a,b\n1,\n"}, `column "b" is empty in every training sample`)
}

func TestHeldOutRowsDoNotCountTowardsAMean(t *testing.T) {
	spec := "train: {source: " + csvOf("x: {columns: a, missing: mean}") + "}\nvalidation: {}"
	d := sourcetest.Load(t, spec, sourcetest.Files{"t.csv": "a\n1\n100\n"}, stages.Part{Split: 0.5})
	samples, err := sourcetest.ReadPass(t, d.Train, stages.Position{})
	sourcetest.Must(t, err)
	if mean := d.Train.Findings().Columns[0].Mean; !slices.Equal(samples, []string{fmt.Sprint("float32[]", mean)}) {
		t.Errorf("the training samples are %q, but the mean is %v", samples, mean)
	}
}

func TestAClassMatchesTheSameNumber(t *testing.T) {
	const field = "x: {columns: c, classes: auto, missing: -1}"
	beside := sourcetest.Files{"t.csv": "c\n1\n2.0\n2.10\n2.1\n9007199254740992\n", "v.csv": "c\n1.0\n2\n2.10\n2.1\n1e0\n3\n9007199254740993.0\n"}
	d := sourcetest.Load(t, twoTables(field, field), beside, stages.Part{})
	sourcetest.WantSamples(t, d.Validation, "float32[7][0 1 3 2 0 -1 -1]")
	wantNoWarning(t, d)
}

func TestAPatternAndChannelsApplyToImages(t *testing.T) {
	beside := sourcetest.Files{"t.csv": "id\n007\n", "train/007.png": pngOf(1, 7)}
	sourcetest.WantSamples(t, sourcetest.Dataset(t, csvOf("x: {columns: id, decode: image, path: 'train/{}.png', channels: 3}"), "", beside), "uint8[1 1 3][7 7 7]")
	sourcetest.WantRefusal(t, csvOf("x: {columns: id, decode: image}"), beside, "007", "set a path")
}

func TestAColumnNamesTheSamples(t *testing.T) {
	d := sourcetest.Dataset(t, "{csv: {path: t.csv, id: who, fields: {x: {columns: a, missing: skip}}}}", "batch: 9", sourcetest.Files{"t.csv": "who,a\n007,1\nbo,\n,3\n"})
	sourcetest.WantSamples(t, d, "float32[2][1 3]")
	if got := []string{d.SampleName(0), d.SampleName(1), d.SampleName(2)}; !slices.Equal(got, []string{"007", "bo", "2"}) {
		t.Errorf("got the names %q", got)
	}
	sourcetest.WantRefusal(t, "{csv: {path: t.csv, id: woh, fields: {x: a}}}", sourcetest.Files{"t.csv": "who,a\nx,1\n"}, `did you mean "who"`)
}

func TestReadingARowAllocatesNothing(t *testing.T) {
	const fields = "x: {columns: 'p*', missing: mean}, list: {columns: v, split: ' '}, c: {columns: c, one_hot: true}, z: {columns: z, classes: [1, 2]}"
	allocations := func(rows int) float64 {
		table := sourcetest.Files{"t.csv": "p1,p2,v,c,z\n" + strings.Repeat("1.5,,1 2 3,cat,1.0\n2,3,4 5 6,dog,2\n", rows/2)}
		d := sourcetest.Dataset(t, csvOf(fields), "batch: 500", table)
		return testing.AllocsPerRun(1, func() {
			it, err := d.Open(t.Context(), stages.Options{Passes: 1})
			sourcetest.Must(t, err)
			defer it.Close()
			for err == nil {
				_, err = it.Next(t.Context())
			}
		})
	}
	if few, many := allocations(1000), allocations(5000); many > few+1000 {
		t.Errorf("1,000 rows take %v allocations, and 5,000 take %v", few, many)
	}
}
