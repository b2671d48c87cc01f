package tables_test

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/stages"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

func loadTrain(t *testing.T, source string, beside sourcetest.Files) *sourcetest.Datasets {
	return sourcetest.Load(t, "train: {source: "+source+"}", beside, stages.Part{})
}

// warningsOf gives the warnings of compiling the datasets and of opening each twice.
func warningsOf(t *testing.T, d *sourcetest.Datasets) (warnings []string) {
	for _, w := range d.Faults.Warnings() {
		warnings = append(warnings, w.Message+" warning="+w.Name)
	}
	var log bytes.Buffer
	for _, data := range []*stages.Dataset{d.Train, d.Validation, d.Train, d.Validation} {
		if data != nil {
			it, err := data.Open(t.Context(), stages.Options{Passes: 1, Logger: hclog.New(&hclog.LoggerOptions{Output: &log})})
			sourcetest.Must(t, err)
			it.Close()
		}
	}
	return slices.AppendSeq(warnings, strings.Lines(log.String()))
}

// wantWarning checks that there is exactly one warning of this name, and that it contains every fragment.
func wantWarning(t *testing.T, d *sourcetest.Datasets, name string, fragments ...string) {
	t.Helper()
	all := warningsOf(t, d)
	named := slices.DeleteFunc(slices.Clone(all), func(w string) bool { return !strings.Contains(w, "warning="+name) })
	if len(named) != 1 || slices.ContainsFunc(fragments, func(f string) bool { return !strings.Contains(named[0], f) }) {
		t.Errorf("got the warnings %q, want one %s that says %q", all, name, fragments)
	}
}

func wantNoWarning(t *testing.T, d *sourcetest.Datasets) {
	t.Helper()
	if warnings := warningsOf(t, d); len(warnings) > 0 {
		t.Errorf("got the warnings %q", warnings)
	}
}

// longRows is more than is read before a run.
var longRows = strings.Repeat("low,"+strings.Repeat("x", 1000)+"\n", 1100)

func TestRowsThatAreLeftOutAreCounted(t *testing.T) {
	const field = "label: {columns: y, classes: auto, missing: skip}"
	load := func(validation string) *sourcetest.Datasets {
		return sourcetest.Load(t, twoTables(field, field), sourcetest.Files{"t.csv": "y\nlow\nhigh\n", "v.csv": validation}, stages.Part{})
	}
	wantWarning(t, load("y\nlow\nHigh\nmid\nhigh\n"), "skipped_rows", "data.validation", "2 of the 4 rows", "v.csv, line 3", `data.train spells it "high"`)
	wantNoWarning(t, load("y\nlow\nhigh\n"))

	split := sourcetest.Load(t, "train: {source: "+csvOf("x: {columns: a, missing: skip}")+"}\nvalidation: {}", sourcetest.Files{"t.csv": "a\n1\nNA\n3\n4\n"}, stages.Part{Split: 0.5})
	wantWarning(t, split, "skipped_rows", "1 of the 4 rows", "t.csv, line 3")

	filled := csvOf("x: {columns: [a, b], missing: 0}")
	wantWarning(t, loadTrain(t, filled, sourcetest.Files{"t.csv": "a,b\n1,2\n\n,\n,\n3,4\n,\n"}), "skipped_rows", "2 in all", "line 4")
	wantNoWarning(t, loadTrain(t, filled, sourcetest.Files{"t.csv": "a,b\n1,2\n\n3,4\n,\n"}))
}

func TestAClassThatIsSpeltDifferentlyIsPointedOut(t *testing.T) {
	const field = "label: {columns: y, classes: auto, missing: -1}"
	load := func(rows string) *sourcetest.Datasets {
		return sourcetest.Load(t, twoTables(field, field), sourcetest.Files{"t.csv": "y\nlow\nvery high\n", "v.csv": "y,note\n" + rows}, stages.Part{})
	}
	for _, before := range []string{"", longRows} {
		wantWarning(t, load(before+"Very  High,\n"), "class_spelling", "v.csv", `"Very  High"`, `data.train has "very high"`)
	}
	wantNoWarning(t, load("mid,\n"))
}

func TestSimilarClassesAreFoundAnywhereInAFile(t *testing.T) {
	for rows, want := range map[string]string{longRows + "Low,\n": `"Low" and "low"`, "1,\n1.0,\n": `"1" and "1.0"`} {
		wantWarning(t, loadTrain(t, csvOf("x: {columns: y, classes: auto}"), sourcetest.Files{"t.csv": "y,note\n" + rows}), "similar_classes", want)
	}
}

func TestAListThatReadsAsOneNumberIsPointedOut(t *testing.T) {
	load := func(rows string) *sourcetest.Datasets {
		return loadTrain(t, csvOf("x: v"), sourcetest.Files{"t.csv": "v;n\n" + strings.ReplaceAll(rows, "\n", ";0\n")})
	}
	wantWarning(t, load("10 200 130\n5 100 120\n"), "joined_numbers", `"v"`, `split: " "`)
	wantWarning(t, load("10,200,130,140\n"), "joined_numbers", `split: ","`)
	for _, amounts := range []string{"1 234 567\n12 345\n", "1 234 567,5\n", "1,234,567\n", "12 345\n"} {
		wantNoWarning(t, load(amounts))
	}
}

func TestAHeaderThatLooksLikeDataIsPointedOut(t *testing.T) {
	load := func(options, text string) *sourcetest.Datasets {
		return loadTrain(t, "{csv: {path: t.csv, "+options+"}}", sourcetest.Files{"t.csv": text})
	}
	wantWarning(t, load("fields: {x: '*'}", "5.1,3.5,4\n1,2,3\n"), "numeric_header", "line 1", "header: false")
	wantWarning(t, load("names: [a, b], fields: {x: a}", "5.1,cat\n1,dog\n"), "numeric_header", "line 1")
	wantWarning(t, load("fields: {x: [0, 1]}", "4,5\n0,1\n2,3\n"), "numeric_header", "line 2")
	wantNoWarning(t, load("fields: {x: '*'}", "0,1\n5,3\n"))
	wantNoWarning(t, load("fields: {x: '*'}", "400.5,401,401.5\n5,3,1\n"))
	wantNoWarning(t, load("fields: {x: 2020}", "land,2020\nCH,3\n"))
}

func TestAPhotoWithAPaletteIsPointedOut(t *testing.T) {
	var file bytes.Buffer
	sourcetest.Must(t, png.Encode(&file, image.NewPaletted(image.Rect(0, 0, 1, 1), color.Palette{color.RGBA{R: 255, A: 255}})))
	beside := sourcetest.Files{"t.csv": "f\na.png\n", "a.png": file.String()}
	wantWarning(t, loadTrain(t, csvOf("image: {columns: f, decode: image}"), beside), "palette_images", "channels: 3")
	sound := loadTrain(t, csvOf("image: {columns: f, decode: image, channels: 3}, mask: {columns: f, decode: image}"), beside)
	wantNoWarning(t, sound)
	sourcetest.WantSamples(t, sound.Train, "uint8[1 1 3][255 0 0] uint8[1 1 1][0]")
}

func TestClassesThatAreNumberedUnlikeTheTrainingSetsArePointedOut(t *testing.T) {
	load := func(listed, trainRows string) *sourcetest.Datasets {
		spec := twoTables("label: {columns: y, classes: auto}", "label: {columns: y, classes: "+listed+"}")
		return sourcetest.Load(t, spec, sourcetest.Files{"t.csv": "y,note\n" + trainRows, "v.csv": "y\nlow\n"}, stages.Part{})
	}
	wantWarning(t, load("[low, high]", "low,\nhigh,\n"), "classes_differ", `"low" before "high"`)
	wantWarning(t, load("[low, high]", longRows+"high,\n"), "classes_differ", `class 0 of field "label" is "low", but "high"`)
	wantWarning(t, load("[high, low, mid]", "low,\nmid,\n"), "classes_differ", `class 0 of field "label" is "high", but "low"`)
	wantNoWarning(t, load("[high, low, mid]", "low,\nhigh,\n"))
}

func TestColumnsInAnotherOrderArePointedOut(t *testing.T) {
	load := func(columns string) *sourcetest.Datasets {
		const rows = "a,b,c,d\n1,2,3,4\n"
		return sourcetest.Load(t, twoTables("x: [a, b, c]", "x: "+columns), sourcetest.Files{"t.csv": rows, "v.csv": rows}, stages.Part{})
	}
	wantWarning(t, load("[a, c, b]"), "columns_differ", `"c" is column 2`, "column 3 in data.train")
	wantNoWarning(t, load("[A, b, d]"))
}

func TestTheLabelAmongTheInputsIsPointedOut(t *testing.T) {
	load := func(fields string) *sourcetest.Datasets {
		return loadTrain(t, csvOf(fields), sourcetest.Files{"t.csv": "a,b,y\n1,2,3\n"})
	}
	wantWarning(t, load("x: '*', label: y"), "target_in_input", `"x"`, `"y"`)
	wantWarning(t, load("x: [a, y], label: y"), "target_in_input", `"y"`)
	wantNoWarning(t, load("x: {columns: '*', except: y}, label: y"))
	wantNoWarning(t, load("x: [a, b], label: [a, b]"))
}
