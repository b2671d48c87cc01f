package tables_test

import (
	"archive/tar"
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

// tarOf takes names and contents in turn.
func tarOf(t *testing.T, entries ...string) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for entry := range slices.Chunk(entries, 2) {
		sourcetest.Must(t, w.WriteHeader(&tar.Header{Name: entry[0], Size: int64(len(entry[1]))}))
		_, err := io.WriteString(w, entry[1])
		sourcetest.Must(t, err)
	}
	sourcetest.Must(t, w.Close())
	return out.String()
}

func webdatasetOf(fields string) string {
	return "{webdataset: {path: '*.tar', fields: {" + fields + "}}}"
}

func TestFilesOfOneNameMakeASample(t *testing.T) {
	long := strings.Repeat("v1.0", 40) + "/b"
	content := tarOf(t, "d/", "", "README", "x",
		"d/a.cls", "3\n", "d/._a.png", "junk", "d/a.PNG", pngOf(1, 1), "d/a.seg.png", pngOf(1, 2), "d/a.npy", sourcetest.NpyOf(tensor.Of([]int16{1, 2}, 2)),
		long+".npy", sourcetest.NpyOf(tensor.Of([]int16{3, 4}, 2)), long+".json", "{}", long+".seg.png", pngOf(1, 4), long+".png", pngOf(1, 3), long+".cls", "0")
	for _, content := range []string{content, gzipped(content)} {
		sourcetest.WantSamples(t, sourcetest.Dataset(t, webdatasetOf("label: cls, image: png, mask: seg.png, x: npy"), "batch: 2", sourcetest.Files{"a.tar": content}),
			"int64[2][3 0] uint8[2 1 1 1][1 3] uint8[2 1 1 1][2 4] int16[2 2][1 2 3 4]")
	}
}

func TestFaultyTarsAreNamed(t *testing.T) {
	two := tarOf(t, "a.cls", "1", "b.cls", "2")
	for content, want := range map[string]string{
		tarOf(t, "a.cls", "1", "b.txt", "2"): `sample 2: "b"`,
		tarOf(t, "a.cls", "one"):             `"one" is not a number`,
		tarOf(t, "a.cls", "1", "a.cls", "2"): "there are 2 values",
		two[:1024]:                           "cut off",
		two[:1536]:                           "cut off",
		gzipped(two)[:60]:                    "cut off",
		flip(two, 1030):                      "damaged at byte 1024",
		"this is plain text":                 "not a tar file",
	} {
		sourcetest.WantRefusal(t, webdatasetOf("label: cls"), sourcetest.Files{"a.tar": content}, "a.tar", want)
	}
	claim := sourcetest.NpyOf(tensor.Tensor{Type: tensor.Type{DType: tensor.Float32, Shape: tensor.Shape{100_000, 100_000}}})
	sourcetest.WantRefusal(t, webdatasetOf("x: npy"), sourcetest.Files{"a.tar": tarOf(t, "a.npy", claim)}, "a.tar, sample 1", "cut off")
}

func TestTarsResumeExactly(t *testing.T) {
	first, second := tarOf(t, "a.cls", "1", "b.cls", "2", "c.cls", "3"), tarOf(t, "a.cls", "4", "b.cls", "5")
	sourcetest.WantResumes(t, webdatasetOf("label: cls"), sourcetest.Files{"1.tar": first, "2.tar": second}, 5)
	sourcetest.WantResumes(t, webdatasetOf("label: cls"), sourcetest.Files{"1.tar": first, "2.tar": gzipped(second)}, 5)
}

func TestKeysOfJSONFilesAreRead(t *testing.T) {
	beside := sourcetest.Files{"a.tar": tarOf(t,
		"a.json", `{"label": 2, "age": 1, "box": [[1, 2], [3, 4]], "meta": {"ok": true}, "name": "cat", "gap": null}`,
		"b.json", `{"label": 0, "age": 2.5, "box": [[5, 6], [7, 8]], "meta": {"ok": false}}`)}
	sourcetest.WantSamples(t, sourcetest.Dataset(t, webdatasetOf("label: json#label, y: json#age, box: json#box, ok: json#meta.ok"), "batch: 2", beside),
		"int64[2][2 0] float32[2][1 2.5] int64[2 4][1 2 3 4 5 6 7 8] int64[2][1 0]")
	for field, want := range map[string]string{
		"json#lable": `"a.json": there is no key "lable"; did you mean "label"?`,
		"json#meta":  "KEY.MEMBER",
		"json":       "json#label",
	} {
		sourcetest.WantRefusal(t, webdatasetOf("x: "+field), beside, want)
	}
	for content, want := range map[string]string{`{"k": null}`: "empty", `{"k": "cat"}`: `"cat" is not a number`, `{"k": `: "not a JSON object"} {
		sourcetest.WantRefusal(t, webdatasetOf("x: json#k"), sourcetest.Files{"a.tar": tarOf(t, "a.json", content)}, want)
	}
}

func TestAnUnsortedTarIsExplained(t *testing.T) {
	content := tarOf(t, "a.png", pngOf(1, 1), "b.png", pngOf(1, 2), "a.cls", "0", "b.cls", "1")
	sourcetest.WantRefusal(t, webdatasetOf("image: png, label: cls"), sourcetest.Files{"a.tar": content}, "--sort=name")
}
