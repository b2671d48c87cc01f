package images_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

const (
	descriptionTag = 270
	noDataTag      = 42113
)

// tiffOf writes pages of one row of float32, each with one more tag, whose text is longer than four bytes.
func tiffOf(tag int, text string, pages ...[]float32) string {
	le := binary.LittleEndian
	file, link := append([]byte("II*\x00\x00\x00\x00\x00"), text+"\x00"...), 4
	for _, page := range pages {
		entries := [][4]int{{256, 4, 1, len(page)}, {257, 4, 1, 1}, {258, 4, 1, 32}, {273, 4, 1, len(file)}, {339, 4, 1, 3}, {tag, 2, len(text) + 1, 8}}
		file = append(file, tensor.Bytes(page)...)
		le.PutUint32(file[link:], uint32(len(file)))
		file = le.AppendUint16(file, uint16(len(entries)))
		for _, e := range entries {
			file = le.AppendUint32(le.AppendUint32(le.AppendUint16(le.AppendUint16(file, uint16(e[0])), uint16(e[1])), uint32(e[2])), uint32(e[3]))
		}
		file, link = le.AppendUint32(file, 0), len(file)
	}
	return string(file)
}

// turnedPNG writes a black image with an EXIF orientation.
func turnedPNG(height, width int, orientation byte) string {
	const headerEnd = 33
	var file bytes.Buffer
	_ = picture.WritePNG(&file, tensor.New(tensor.Uint8, height, width))
	chunk := append([]byte("eXIfMM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00"), orientation, 0, 0, 0, 0, 0, 0)
	be := binary.BigEndian
	return string(slices.Concat(file.Bytes()[:headerEnd], be.AppendUint32(nil, uint32(len(chunk)-4)), be.AppendUint32(chunk, crc32.ChecksumIEEE(chunk)), file.Bytes()[headerEnd:]))
}

// wantWarning wants one warning that has all the fragments, or none if there are no fragments.
func wantWarning(t *testing.T, source, steps string, beside sourcetest.Files, fragments ...string) {
	t.Helper()
	got := sourcetest.Load(t, fmt.Sprintf("train: {source: %s, stages: [%s]}", source, steps), beside, stages.Part{}).Faults.Warnings()
	if len(got) != min(len(fragments), 1) || slices.ContainsFunc(fragments, func(f string) bool { return !strings.Contains(got[0].Name+got[0].Message, f) }) {
		t.Errorf("%s, %s: got %v, want %q", source, steps, got, fragments)
	}
}

func TestColoursBecomeClassNumbers(t *testing.T) {
	files := sourcetest.Files{"m.ppm": "P3 4 1 255  9 0 0  9 0 0  0 0 0  0 7 0"}
	const source = "{images: {mask: {path: m.ppm, colors: %s}}}"
	sourcetest.WantSamples(t, sourcetest.Dataset(t, fmt.Sprintf(source, "[[0, 7, 0], [0, 0, 0], [9, 0, 0]]"), "", files), "uint8[1 4 1][2 2 1 0]")
	for colours, want := range map[string]string{
		"[[0, 7, 0], [9, 0, 0]]":   "m.ppm: the pixel in row 0, column 2 has the colour [0, 0, 0]",
		"[[0, 7, 0], [0, 7, 0]]":   "for both class 0 and class 1",
		"[[0, 256, 0]]":            "from 0 to 255",
		"[]":                       "a colour for each class",
		"[[0, 0, 0]], channels: 1": "remove channels",
	} {
		sourcetest.WantRefusal(t, fmt.Sprintf(source, colours), files, want)
	}
}

func TestPixelsWithoutData(t *testing.T) {
	files := sourcetest.Files{
		"a.tif": tiffOf(noDataTag, "-9999", []float32{1, 2, 3}),
		"b.tif": tiffOf(noDataTag, "-9999", []float32{-9999, 2, float32(math.NaN())}),
		"c.tif": tiffOf(noDataTag, "-3.40282e+38", []float32{-math.MaxFloat32, -9999, 0}),
		"d.pgm": "P2 1 1 255 0",
	}
	const plain, filled = `{images: {image: "*.tif"}}`, `{images: {image: {path: "*.tif", missing: 7}}}`
	sourcetest.WantSamples(t, sourcetest.Dataset(t, filled, "", files), "float32[1 3 1][1 2 3]", "float32[1 3 1][7 2 7]", "float32[1 3 1][7 -9999 0]")
	wantWarning(t, plain, "map: [random_flip, {rescale: 2}, normalize]", files, "no_data", "b.tif", "-9999", "normalize")
	wantWarning(t, plain, "", files, "no_data", "no op replaces")
	wantWarning(t, plain, "map: [{clip: {min: 0}}, normalize]", files)
	wantWarning(t, filled, "map: [normalize]", files)
	wantWarning(t, "{images: {image: a.tif}}", "map: [normalize]", files)
	wantWarning(t, "{images: {image: {path: d.pgm, missing: 0}}}", "", files, "no_effect", "missing")
	sourcetest.WantRefusal(t, "{images: {image: {path: d.pgm, missing: -1}}}", files, "hold uint8, so missing cannot be -1")
}

func TestPagesAsChannels(t *testing.T) {
	pages := [][]float32{{1, 2}, {3, 4}, {5, 6}, {7, 8}}
	files := sourcetest.Files{
		"channels.tif": tiffOf(descriptionTag, "ImageJ=1.5\nimages=4\nchannels=2\nslices=2", pages...),
		"slices.tif":   tiffOf(descriptionTag, "ImageJ=1.5\nimages=4\nslices=4", pages...),
		"ragged.tif":   tiffOf(descriptionTag, "plain", pages[0], []float32{1}),
		"one.tif":      tiffOf(descriptionTag, "plain", pages[0]),
	}
	joined := func(name string) string { return "{images: {x: {path: " + name + ", pages: channels}}}" }
	sourcetest.WantSamples(t, sourcetest.Dataset(t, joined("channels.tif"), "", files), "float32[1 2 2][1 3 2 4]", "float32[1 2 2][5 7 6 8]")
	sourcetest.WantSamples(t, sourcetest.Dataset(t, joined("slices.tif"), "", files), "float32[1 2 4][1 3 5 7 2 4 6 8]")
	sourcetest.WantRefusal(t, joined("ragged.tif"), files, "cannot be the channels of one image")
	sourcetest.WantRefusal(t, "{images: {x: channels.tif, y: one.tif}}", files, "give its field pages: channels")
	wantWarning(t, "{images: {x: channels.tif}}", "", files, "channel_pages")
	wantWarning(t, "{images: {x: {path: channels.tif, pages: samples}}}", "", files)
	wantWarning(t, "{images: {x: slices.tif}}", "", files)
	wantWarning(t, joined("one.tif"), "", files, "no_effect")
}

func TestWarnsIfEXIFPartsAnImageFromItsMask(t *testing.T) {
	const source = `{images: {fields: {image: "?.png", mask: "*_mask.png"}%s}}`
	pair := func(orientation byte, height, width int) sourcetest.Files {
		return sourcetest.Files{"1.png": turnedPNG(2, 4, orientation), "1_mask.png": turnedPNG(height, width, 1)}
	}
	plain := fmt.Sprintf(source, "")
	wantWarning(t, plain, "", pair(6, 2, 4), "turned_image", "1.png but not", "exif: false")
	wantWarning(t, plain, "", pair(6, 4, 2))
	wantWarning(t, fmt.Sprintf(source, ", exif: false"), "", pair(6, 2, 4))
	wantWarning(t, fmt.Sprintf(source, ", exif: false"), "", pair(6, 4, 2), "set exif: true")
	wantWarning(t, plain, "", pair(3, 2, 4), "may not line up")
	wantWarning(t, fmt.Sprintf(source, ", exif: true"), "", pair(3, 2, 4))
}

func TestRunFindsATurnedImageThatWasNotProbed(t *testing.T) {
	files := sourcetest.Files{}
	for i := range 257 {
		files[fmt.Sprintf("img%d.png", i)], files[fmt.Sprintf("mask%d.png", i)] = turnedPNG(2, 4, 1), turnedPNG(2, 4, 1)
	}
	files["img256.png"] = turnedPNG(2, 4, 8)
	d := sourcetest.Dataset(t, `{images: {image: "img*", mask: "mask*"}}`, "skip: 256, map: [{resize: {size: 2, method: nearest, field: [image, mask]}}]", files)
	var log bytes.Buffer
	it, err := d.Open(t.Context(), stages.Options{Passes: 1, Logger: hclog.New(&hclog.LoggerOptions{Output: &log})})
	sourcetest.Must(t, err)
	_, err = it.Next(t.Context())
	it.Close()
	if err != nil || !strings.Contains(log.String(), "img256.png but not") {
		t.Errorf("got %v and the log %q", err, &log)
	}
}

func TestNamesOfNnUNetPair(t *testing.T) {
	const grey = "P2 1 1 255 "
	files := sourcetest.Files{"c_000_0000.ppm": grey + "1", "c_001_0000.ppm": grey + "2", "c_000.pgm": grey + "3", "c_001.pgm": grey + "4"}
	const source = `{images: {image: "*.ppm", mask: "*.pgm"}}`
	sourcetest.WantSamples(t, sourcetest.Dataset(t, source, "", files), "uint8[1 1 1][1] uint8[1 1 1][3]", "uint8[1 1 1][2] uint8[1 1 1][4]")
	files["c_000_0001.ppm"], files["c_001_0001.ppm"] = grey+"5", grey+"6"
	sourcetest.WantRefusal(t, source, files, "give each a field")
	sourcetest.WantSamples(t, sourcetest.Dataset(t, `{images: {a: "*_0000.ppm", b: "*_0001.ppm", mask: "*.pgm"}}`, "take: 1", files),
		"uint8[1 1 1][1] uint8[1 1 1][5] uint8[1 1 1][3]")
}

func TestWarnsOfImagesThatAreNotReadAsPictures(t *testing.T) {
	const gif = "GIF89a\x01\x00\x01\x00\x80\x00\x00\xff\x00\x00\x00\x00\xff,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02\x44\x01\x00;"
	files := sourcetest.Files{"a1.gif": gif, "a2.dcm": "scan", "a3.nii.gz": "scan", "a4.log": "notes"}
	wantWarning(t, `{images: {mask: "a*"}}`, "", files, "unread_image", "a2.dcm", "1 more")
	wantWarning(t, "{images: {image: a1.gif}}", "", files, "palette_images")
	wantWarning(t, "{images: {image: {path: a1.gif, channels: 3}}}", "", files)
}

func TestNamesThatAreNotUTF8AreEscaped(t *testing.T) {
	path := sourcetest.WriteSpec(t, `{train: {source: {image_folder: {path: ., classes: [é, "caf%E9"]}}}, validation: {source: {image_folder: .}}}`, nil)
	for _, class := range []string{"caf\xe9", "é"} {
		folder := filepath.Join(filepath.Dir(path), class)
		if err := os.Mkdir(folder, 0o755); err != nil {
			t.Skip("this file system takes only UTF-8:", err)
		}
		sourcetest.Must(t, os.WriteFile(filepath.Join(folder, "\xff.pgm"), []byte("P2 1 1 255 9"), 0o644))
	}
	d := sourcetest.Compile(path, stages.Part{})
	if d.Validation == nil {
		t.Fatal(d.Faults.Errors())
	}
	sourcetest.WantSamples(t, d.Validation, "uint8[1 1 3][9 9 9] int64[][0]", "uint8[1 1 3][9 9 9] int64[][1]")
	if got := d.Train.SampleName(1); got != "caf%E9/%FF.pgm" {
		t.Errorf("got %q", got)
	}
}
