package images

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/tiff"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// album is a folder of files, with a spec beside them.
type album struct {
	testing.TB
	root   string
	faults schema.Faults
	spec   *schema.Document
}

// newAlbum writes a 1×1 PNG under each name, whose value is its place among the names.
func newAlbum(t testing.TB, names ...string) *album {
	a := &album{TB: t, root: t.TempDir()}
	for i, name := range names {
		a.image(name, tensor.Of([]uint8{uint8(i)}, 1, 1))
	}
	return a
}

func (a *album) check(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

func (a *album) write(name string, data []byte) string {
	path := filepath.Join(a.root, name)
	a.check(os.MkdirAll(filepath.Dir(path), 0o755))
	a.check(os.WriteFile(path, data, 0o644))
	return path
}

func (a *album) image(name string, t tensor.Tensor) {
	var file bytes.Buffer
	a.check(picture.WritePNG(&file, t))
	a.write(name, file.Bytes())
}

func (a *album) stack(name string, values ...uint8) {
	file, err := os.Create(a.write(name, nil))
	a.check(err)
	defer file.Close()
	w := tiff.NewWriter(file)
	for _, v := range values {
		a.check(w.WritePage(tensor.Of([]uint8{v}, 1, 1)))
	}
	a.check(w.Close())
}

func (a *album) open(text string, trainingClasses ...string) source.Source {
	var spec struct {
		Source schema.Component[source.Options] `spec:"source"`
	}
	a.faults = schema.Faults{}
	a.spec = schema.Load(a.write("spec.yaml", []byte("source: {"+text+"}")), &spec, schema.Catalog{schema.Registry[source.Options]{Noun: "source", Kinds: Kinds()}}, nil, &a.faults)
	if faults := a.faults.Errors(); len(faults) > 0 {
		a.Fatal(faults)
	}
	return spec.Source.Value.Open(source.Env{Context: a.Context(), Place: spec.Source.Place, Faults: &a.faults, Classes: trainingClasses})
}

func (a *album) read(s source.Source, index int) ([]sample.Buffer, error) {
	a.Helper()
	if s == nil {
		a.Fatal(a.faults.Errors())
	}
	r, err := s.NewReader(a.Context())
	a.check(err)
	defer r.Close()
	into := sample.Sample{Fields: make([]sample.Buffer, len(s.Info().Fields))}
	return into.Fields, r.Read(source.Address{Index: index}, &into)
}

// expect compares each sample's name and the first byte of each of its fields.
func (a *album) expect(s source.Source, want string) {
	a.Helper()
	var got []string
	for i := 0; i == 0 || i < s.Info().Len; i++ {
		fields, err := a.read(s, i)
		a.check(err)
		words := []string{s.(source.Namer).Name(i)}
		for _, f := range fields {
			words = append(words, fmt.Sprint(f.Data[0]))
		}
		got = append(got, strings.Join(words, " "))
	}
	if got := strings.Join(got, ", "); got != want {
		a.Errorf("got %s, want %s", got, want)
	}
}

func (a *album) expectFault(s source.Source, want string) {
	a.Helper()
	if faults := a.faults.Errors(); s != nil || len(faults) != 1 || !strings.Contains(filepath.ToSlash(faults[0].Message), want) {
		a.Errorf("got %v, want %q", faults, want)
	}
}

func TestFolderIsReadInNaturalOrderWithoutJunk(t *testing.T) {
	a := newAlbum(t, "a/10.png", "a/2.JPG", "a/no extension", "a/._2.png", "a/below/1.png")
	for _, junk := range []string{".DS_Store", "Thumbs.db", "notes.txt", "LICENSE"} {
		a.write("a/"+junk, []byte("junk"))
	}
	a.expect(a.open("images: {x: a}"), "2.JPG 1, 10.png 0, no extension 2")
}

func TestGlobs(t *testing.T) {
	a := newAlbum(t, "[x]/a/1.png", "[x]/a/2.JPG", "[x]/b/c/3.jpg", "[x]/4.jpg")
	_ = os.Symlink(filepath.Join(a.root, "[x]"), filepath.Join(a.root, "[x]", "b", "up")) // Windows may refuse it.
	for glob, want := range map[string]string{
		"[x]":          "4.jpg 3",
		"[x]/a/[1].*":  "1.png 0",
		"[x]/*/*":      "a/1.png 0, a/2.JPG 1",
		"[x]/**/*.jpg": "4.jpg 3, a/2.JPG 1, b/c/3.jpg 2",
		"[x]/a/**":     "1.png 0, 2.JPG 1",
	} {
		a.expect(a.open(fmt.Sprintf("images: {x: %q}", glob)), want)
	}
}

func TestFilesPairByName(t *testing.T) {
	for _, names := range [][4]string{ // two images, and then their masks in the other order
		{"7.png", "8.png", "8.tif", "7.tif"},
		{"7.png", "8.png", "8_mask.png", "7.tif"},
		{"a.png", "a_b.png", "a_b_mask.png", "a_mask.png"},
		{"x_1_leftImg8bit.png", "x_2_leftImg8bit.png", "x_2_gtFine_ids.png", "x_1_gtFine_ids.png"},
		{"img7.png", "img10.png", "mask_10.png", "mask_7.png"},
	} {
		a := newAlbum(t, "i/"+names[0], "i/"+names[1], "m/"+names[2], "m/"+names[3])
		a.expect(a.open("images: {image: i, mask: m}"), names[0]+" 0 3, "+names[1]+" 1 2")
	}
	a := newAlbum(t, "p/images/1.png", "q/images/1.png", "q/masks/1.png", "p/masks/1.png")
	a.expect(a.open(`images: {image: "*/images/*", mask: "*/masks/*"}`), "p/images/1.png 0 3, q/images/1.png 1 2")
	a.expect(a.open(`images: {image: "*/images/1.png", mask: "*/masks/1.png"}`), "p/images/1.png 0 3, q/images/1.png 1 2")
}

func TestFileWithoutAPartnerIsNamed(t *testing.T) {
	for want, names := range map[string][]string{
		`i/8.png is without a partner of its own in field "mask";`:  {"i/7.png", "i/8.png", "i/9.png", "m/7_mask.png", "m/9_mask.png"},
		`m/8.png is without a partner of its own in field "image";`: {"i/7.png", "m/7.png", "m/8.png"},
		"i/7.tif is without": {"i/7.png", "i/7.tif", "m/7.png"},
		"i/x_7.png is without a partner of its own in field \"mask\" (as": {"i/x_7.png", "m/x_8.png"},
		"i/v1_1.png is without": {"i/v1_1.png", "i/v1_2.png", "m/v2_1.png", "m/v2_2.png"},
	} {
		a := newAlbum(t, names...)
		a.expectFault(a.open("images: {image: i, mask: m}"), want)
	}
}

func TestEveryPageOfAStackIsASample(t *testing.T) {
	a := newAlbum(t, "flat/1.png", "flat/2.png")
	a.stack("i/a.tif", 10, 11)
	a.stack("i/b.tif", 12)
	a.stack("m/a.tif", 20, 21)
	a.stack("m/b.tif", 22)
	a.stack("odd/a.tif", 30)
	a.stack("odd/b.tif", 31, 32)
	a.expect(a.open("images: {image: i/a.tif, mask: odd/b.tif}"), "0 10 31, 1 11 32")
	a.expect(a.open("images: {image: i/a.tif, mask: flat}"), "0 10 0, 1 11 1")
	a.expect(a.open("images: {image: i, mask: m}"), "a.tif#0 10 20, a.tif#1 11 21, b.tif 12 22")
	a.expectFault(a.open("images: {image: i, mask: odd}"), "i/a.tif are partners, but differ in their number of pages")
	a.expectFault(a.open("images: {image: i/a.tif, mask: m/b.tif}"), `"mask" has 1 images but "image" has 2`)
}

func TestMixedSizesAreUnknownAndMixedChannelsNeedTheOption(t *testing.T) {
	a := newAlbum(t, "a/1.png", "a/2.png")
	a.image("a/3.png", tensor.New(tensor.Uint8, 4, 5, 3))
	a.expectFault(a.open("images: {x: a}"), "a/3.png: its number of channels is 3 where")
	s := a.open("images: {x: {path: a, channels: 3}}")
	fields, err := a.read(s, 2)
	if declared := s.Info().Fields[0].Type; err != nil || declared.String() != "uint8 [?, ?, 3]" || fields[0].String() != "uint8 [4, 5, 3]" {
		t.Errorf("declared %v, read %v, %v", declared, fields[0].Type, err)
	}
}

func TestDamagedFileIsNamedOrLeftToBeSkipped(t *testing.T) {
	a := newAlbum(t, "a/2.png")
	a.write("a/1.png", []byte("<html>"))
	a.expectFault(a.open("images: {x: a}"), "a/1.png: not a TIFF, PNG, JPEG, BMP, GIF, WebP or PNM image")
	s := a.open("images: {fields: {x: a}, on_error: skip}")
	if _, err := a.read(s, 0); err == nil || !strings.Contains(err.Error(), "1.png") || !s.Info().SkipErrors || s.Info().Len != 2 {
		t.Errorf("got %v from %+v", err, s.Info())
	}
}

func TestFilesThatWereNotProbedAreCheckedWhenTheyAreRead(t *testing.T) {
	a := newAlbum(t)
	for i := range 2 * probeCount { // The even ones are probed.
		a.image(fmt.Sprintf("a/%d.png", i), tensor.New(tensor.Uint8, 1, 1))
	}
	a.stack("a/1.png", 1, 2)
	a.image("a/3.png", tensor.New(tensor.Uint16, 1, 1))
	s := a.open("images: {x: a}")
	for index, want := range map[int]string{1: "1.png: the TIFF has 2 pages", 3: "3.png: it holds uint16"} {
		if _, err := a.read(s, index); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPathsThatGiveNoImagesAreExplained(t *testing.T) {
	a := newAlbum(t, "a/cat/1.png")
	for source, want := range map[string]string{
		"images: {x: missing.tif}": "missing.tif",
		"images: {x: a}":           "or use image_folder",
		`images: {x: "a/*.tif"}`:   "gives no TIFF, PNG, JPEG, BMP, GIF, WebP or PNM images",
		`images: {x: "a/[*"}`:      "is not a glob",
		"image_folder: a/cat":      "use the source images",
	} {
		a.expectFault(a.open(source), want)
	}
}

func TestClassesAreSortedRecordedAndShared(t *testing.T) {
	a := newAlbum(t, "train/dog/1.png", "train/cat/10.png", "train/cat/9.png", "train/dog/old/1.png", "train/.cache/1.png", "test/dog/1.png", "new/dig/1.png")
	train := a.open("image_folder: train")
	a.expect(train, "cat/9.png 2 0, cat/10.png 1 0, dog/1.png 0 1, dog/old/1.png 3 1")
	classes := train.Info().Classes
	if resolved := strings.Join(strings.Fields(string(a.spec.YAML())), " "); !slices.Equal(classes, []string{"cat", "dog"}) || !strings.Contains(resolved, "classes: [cat, dog]") {
		t.Errorf("the classes are %q in %s", classes, resolved)
	}
	a.expect(a.open("image_folder: test", classes...), "dog/1.png 5 1")
	a.expect(a.open("image_folder: {path: test, classes: [ant, bee, dog]}"), "dog/1.png 5 2")
	a.expectFault(a.open("image_folder: new", classes...), `is not among the training set's classes; did you mean "dog"?`)
	a.expectFault(a.open("image_folder: {path: test, classes: [dog, dog]}"), `lists "dog" twice`)
}

func TestImageOutsideTheClassesAndEmptyClassAreWarnedOf(t *testing.T) {
	a := newAlbum(t, "a/dog/1.png", "a/stray.png")
	a.write("a/cat/notes.txt", nil)
	a.expect(a.open("image_folder: a"), "dog/1.png 0 1")
	if warnings := fmt.Sprint(a.faults.Warnings()); !strings.Contains(warnings, "stray.png lies in no class") || !strings.Contains(warnings, "cat has no images") {
		t.Errorf("got %s", warnings)
	}
}

func TestLabelsAreReadWithoutTheImages(t *testing.T) {
	a := newAlbum(t, "a/cat/1.png", "a/dog/1.png")
	r, err := a.open("image_folder: a").NewReader(t.Context())
	a.check(err)
	a.check(os.RemoveAll(filepath.Join(a.root, "a")))
	into := sample.Sample{Fields: []sample.Buffer{{Unwanted: true}, {}}}
	if err := r.Read(source.Address{Index: 1}, &into); err != nil || into.Fields[1].Data[0] != 1 {
		t.Errorf("got %v, %v", into.Fields[1].Data, err)
	}
}

// BenchmarkOpenPairedFolders lists, pairs and probes 100,000 images and as many masks.
func BenchmarkOpenPairedFolders(b *testing.B) {
	a := newAlbum(b)
	for i := range 100_000 {
		a.image(fmt.Sprintf("i/%d.png", i), tensor.New(tensor.Uint8, 1, 1))
		a.image(fmt.Sprintf("m/%d_mask.png", i), tensor.New(tensor.Uint8, 1, 1))
	}
	for b.Loop() {
		if a.open("images: {image: i, mask: m}") == nil {
			b.Fatal(a.faults.Errors())
		}
	}
}
