package tiff

import (
	"bytes"
	"encoding/hex"
	"image"
	"image/color"
	gojpeg "image/jpeg"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	xtiff "golang.org/x/image/tiff"
	"pgregory.net/rapid"

	"github.com/pipe/pipe/internal/format/jpeg"
	"github.com/pipe/pipe/internal/tensor"
)

func noise(seed byte, dtype tensor.DType, shape ...int) tensor.Tensor {
	t := tensor.New(dtype, shape...)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(t.Data)
	return t
}

var allTypes = slices.Concat(sampleTypes[unsigned], sampleTypes[signed], sampleTypes[floating])

func TestEveryWayOfStoringPixelsGivesThemBack(t *testing.T) {
	var reused Decoder
	rapid.Check(t, func(t *rapid.T) {
		side := rapid.IntRange(1, 20)
		s := storage{
			builder:     builder{rapid.SampledFrom([]variant{classic, big}).Draw(t, "dialect"), rapid.Bool().Draw(t, "big-endian")},
			compression: rapid.SampledFrom([]int{uncompressed, packBits, lzwCoded, deflated, zstandard}).Draw(t, "compression"),
			predictor:   noPredictor,
			planar:      rapid.Bool().Draw(t, "planar"), tiled: rapid.Bool().Draw(t, "tiled"),
			chunkHeight: side.Draw(t, "chunk height"), chunkWidth: side.Draw(t, "chunk width"),
		}
		if methods[s.compression].predicts {
			s.predictor = rapid.IntRange(noPredictor, floatPredictor).Draw(t, "predictor")
		}
		dtype, channels := rapid.SampledFrom(allTypes).Draw(t, "type"), rapid.IntRange(1, 5).Draw(t, "channels")
		want := []tensor.Tensor{noise(1, dtype, side.Draw(t, "height"), side.Draw(t, "width"), channels), noise(2, dtype, 3, 2, channels)}
		if got, err := readAll(&reused, s.file(s.page(want[0]), s.page(want[1]))); err != nil || !slices.EqualFunc(got, want, same) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestAnotherLibrarysFileIsRead(t *testing.T) {
	want := noise(1, tensor.Uint8, 9, 7, 4)
	var file bytes.Buffer
	m := &image.NRGBA{Pix: want.Data, Stride: 7 * 4, Rect: image.Rect(0, 0, 7, 9)}
	if err := xtiff.Encode(&file, m, &xtiff.Options{Compression: xtiff.Deflate}); err != nil {
		t.Fatal(err)
	}
	if got, err := readAll(new(Decoder), file.Bytes()); err != nil || !same(got[0], want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func fromHex(text string) []byte {
	data, _ := hex.DecodeString(text)
	return data
}

func mirrored(data []byte) []byte {
	out, _ := io.ReadAll(bitReverser{bytes.NewReader(data)})
	return out
}

type example struct {
	file []byte
	want tensor.Tensor
}

func examples() map[string]example {
	one := func(p testPage, want tensor.Tensor) example { return example{plain.file(p), want} }
	u8 := func(values ...uint8) tensor.Tensor { return tensor.Of(values, 1, len(values), 1) }
	pixel := func(values ...uint8) tensor.Tensor { return tensor.Of(values, 1, 1, len(values)) }
	const w = 255
	fax := tensor.Of([]uint8{0, 0, w, w, w, 0, 0, 0, 0, 0, 0, 0, 0, w, w, w, w, w, w, 0, w, 0, 0, 0, 0, 0, 0, 0, 0, 0}, 3, 10, 1)
	group4 := fromHex("2f5921c11540010010") // Both fax codes are libtiff's.
	return map[string]example{
		"1 bit, rows padded": one(grey(2, 3, 1, nil, []byte{0b101_00000, 0b010_11111}), tensor.Of([]uint8{w, 0, w, 0, w, 0}, 2, 3, 1)),
		"2 bits":             one(grey(1, 4, 2, nil, pack(2, 0, 1, 2, 3)), u8(0, 85, 170, 255)),
		"4 bits, white is 0": one(grey(1, 3, 4, tags{tagPhotometric: ints(whiteIsZero)}, pack(4, 0, 1, 15)), u8(255, 238, 0)),
		"6 bits":             one(grey(1, 2, 6, nil, pack(6, 63, 5)), u8(63, 5)),
		"12 bits":            one(grey(1, 3, 12, nil, pack(12, 4095, 1, 256)), tensor.Of([]uint16{4095, 1, 256}, 1, 3, 1)),
		"12 bits, signed":    one(grey(1, 2, 12, tags{tagSampleFormat: ints(signed)}, pack(12, -2, 7)), tensor.Of([]int16{-2, 7}, 1, 2, 1)),
		"24 bits":            one(grey(1, 1, 24, nil, []byte{1, 2, 3}), tensor.Of([]uint32{0x030201}, 1, 1, 1)),
		"24 bits, big-endian": {
			builder{classic, true}.file(grey(1, 1, 24, nil, []byte{1, 2, 3})), tensor.Of([]uint32{0x010203}, 1, 1, 1),
		},
		"uint64":              one(grey(1, 1, 64, nil, plain.number(1<<40, 8)), tensor.Of([]int64{1 << 40}, 1, 1, 1)),
		"16 bits, white is 0": one(grey(1, 1, 16, tags{tagPhotometric: ints(whiteIsZero)}, []byte{1, 0}), tensor.Of([]uint16{65534}, 1, 1, 1)),
		"floats are never inverted": one(grey(1, 1, 32, tags{tagPhotometric: ints(whiteIsZero), tagSampleFormat: ints(floating)},
			tensor.Bytes([]float32{0.25})), tensor.Of([]float32{0.25}, 1, 1, 1)),
		"palette indices": one(grey(1, 2, 2, tags{tagPhotometric: ints(paletted), tagColorMap: make([]int, 12)}, pack(2, 3, 1)), u8(3, 1)),
		"CMYK":            one(grey(1, 1, 8, tags{tagPhotometric: ints(cmyk), tagSamples: ints(4)}, []byte{255, 0, 51, 55}), pixel(0, 200, 160)),
		"premultiplied": one(grey(1, 1, 8, tags{tagPhotometric: ints(rgb), tagSamples: ints(4), tagExtraSamples: ints(premultipliedAlpha)},
			[]byte{51, 10, 0, 51}), pixel(255, 50, 0, 51)),
		"subsampled YCbCr": one(grey(1, 3, 8, tags{tagPhotometric: ints(yCbCr), tagSamples: ints(3), tagSubsampling: ints(2, 1)},
			[]byte{10, 20, 128, 128, 76, 0, 85, 255}), tensor.Of([]uint8{10, 10, 10, 20, 20, 20, 254, 0, 0}, 1, 3, 3)),
		"PackBits runs":      one(grey(1, 5, 8, tags{tagCompression: ints(packBits)}, []byte{0xfe, 7, 0x80, 1, 8, 9}), u8(7, 7, 7, 8, 9)),
		"no strip sizes":     one(grey(1, 2, 8, tags{tagStripBytes: ints()}, []byte{1, 2}), u8(1, 2)),
		"Group 3":            one(grey(3, 10, 1, tags{tagCompression: ints(faxGroup3)}, fromHex("0017b000608700135540")), fax),
		"Group 4":            one(grey(3, 10, 1, tags{tagCompression: ints(faxGroup4)}, group4), fax),
		"Group 4, low first": one(grey(3, 10, 1, tags{tagCompression: ints(faxGroup4), tagFillOrder: ints(2)}, mirrored(group4)), fax),
		"thumbnails and masks": {
			plain.file(grey(1, 1, 8, tags{tagSubfileType: ints(1)}, []byte{1}), grey(1, 1, 8, nil, []byte{2}), grey(1, 1, 1, tags{tagSubfileType: ints(4)}, []byte{3})),
			u8(2),
		},
	}
}

func TestSamplesKeepTheirMeaning(t *testing.T) {
	for name, e := range examples() {
		if got, err := readAll(new(Decoder), e.file); err != nil || len(got) != 1 || !same(got[0], e.want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, e.want)
		}
	}
}

func TestPaletteIsReadAsBytes(t *testing.T) {
	for _, scale := range []int{257, 1} {
		levels := ints(10*scale, 20*scale, 30*scale, 40*scale, 50*scale, 60*scale)
		f := bytes.NewReader(plain.file(grey(1, 1, 1, tags{tagPhotometric: ints(paletted), tagColorMap: levels}, []byte{0})))
		pages, _ := Pages(f)
		if m, err := Open(f, pages[0]); err != nil || !bytes.Equal(m.Palette, []byte{10, 30, 50, 255, 20, 40, 60, 255}) {
			t.Errorf("got %v, %v", m, err)
		}
	}
}

func imageJStack(count string) []byte {
	return plain.file(grey(1, 2, 8, tags{tagDescription: []byte("ImageJ=1.54f\nimages=" + count + "\nslices=3\n")}, []byte{1, 2, 3, 4, 5, 6}))
}

func TestImageJStackWithOneDirectoryGivesEveryPage(t *testing.T) {
	got, err := readAll(new(Decoder), imageJStack("3"))
	if err != nil || len(got) != 3 || !bytes.Equal(got[2].Data, []byte{5, 6}) {
		t.Errorf("got %v, %v", got, err)
	}
}

// jpegTiles is an orange image of two tiles that share their tables.
func jpegTiles(photometric int) []byte {
	var coded bytes.Buffer
	orange := &image.RGBA{Pix: bytes.Repeat([]byte{240, 120, 20, 255}, 16*16), Stride: 4 * 16, Rect: image.Rect(0, 0, 16, 16)}
	_ = gojpeg.Encode(&coded, orange, &gojpeg.Options{Quality: 100})
	frame := bytes.Index(coded.Bytes(), []byte{0xff, 0xc0})
	tables, tile := slices.Concat(coded.Bytes()[:frame], []byte{0xff, 0xd9}), slices.Concat([]byte{0xff, 0xd8}, coded.Bytes()[frame:])
	return plain.file(grey(10, 20, 8, tags{
		tagSamples: ints(3), tagPhotometric: ints(photometric), tagCompression: ints(jpegCoded),
		tagTileWidth: ints(16), tagTileHeight: ints(16), tagJPEGTables: tables,
	}, tile, tile))
}

func TestJPEGTilesAreConvertedOnlyIfTheyAreYCbCr(t *testing.T) {
	y, cb, cr := color.RGBToYCbCr(240, 120, 20)
	for _, name := range []string{"go", "auto"} {
		decoder, _ := jpeg.Choose(name)
		for photometric, want := range map[int][]byte{yCbCr: {240, 120, 20}, rgb: {y, cb, cr}} {
			got, err := readAll(&Decoder{JPEG: decoder}, jpegTiles(photometric))
			if err != nil {
				t.Fatal(err)
			}
			for i, v := range got[0].Data {
				if d := int(v) - int(want[i%3]); d < -1 || d > 1 {
					t.Fatalf("%s, photometric %d: value %d is %d, want %v", name, photometric, i, v, want)
				}
			}
		}
	}
}

func badFiles() map[string][]byte {
	loop := plain.file(grey(1, 1, 8, nil, []byte{1}))
	copy(loop[len(loop)-4:], loop[4:8])
	flipped := compress(deflated, []byte{1, 2, 3, 4})
	flipped[bytes.Index(flipped, []byte{1, 2, 3, 4})] = 9
	with := func(bits int, more tags) []byte { return plain.file(grey(2, 2, bits, more, make([]byte, 64))) }
	return map[string][]byte{
		"not a TIFF":                  []byte("II-\x00\x00\x00\x00\x00"),
		"loop":                        loop,
		"checksum":                    plain.file(grey(2, 2, 8, tags{tagCompression: ints(deflated)}, flipped)),
		"over the limit of 268435456": plain.file(grey(1<<31, 1<<31, 8, nil, []byte{1})),
		"over the limit of 1 GiB":     plain.file(grey(1<<14, 1<<14, 64, nil, []byte{1})),
		"cut off":                     plain.file(grey(1<<14, 1<<14, 8, tags{tagCompression: ints(deflated)}, make([]byte, 1000))),
		"tiles overlap": plain.file(grey(1<<13, 1, 8, tags{
			tagCompression: ints(packBits), tagRowsPerStrip: ints(1), tagStripOffsets: make([]int, 1<<13), tagStripBytes: slices.Repeat(ints(1<<18), 1<<13),
		}, make([]byte, 1<<18))),
		"counts 9999 pages":           imageJStack("9999"),
		"only the first of its pages": with(8, tags{tagDescription: []byte(`{"shape": [9, 2, 2], "truncated": true}`)}),
		"not a thumbnail":             with(8, tags{tagSubfileType: ints(1)}),
		"the size [0, 2, 1]":          with(8, tags{tagHeight: ints(0)}),
		"too few of its 2 strips":     with(8, tags{tagRowsPerStrip: ints(1)}),
		"its tiles are 0×16":          with(8, tags{tagTileWidth: ints(16)}),
		"too few colours":             with(8, tags{tagPhotometric: ints(paletted)}),
		"JPEG 2000 compression":       with(8, tags{tagCompression: ints(34712)}),
		"24-bit samples of format 3":  with(24, tags{tagSampleFormat: ints(floating)}),
		"channels of different types": with(8, tags{tagSamples: ints(3), tagBits: ints(5, 6, 5)}),
		"photometric interpretation":  with(8, tags{tagPhotometric: ints(8)}),
		"predictor 2 on 12-bit":       with(12, tags{tagCompression: ints(lzwCoded), tagPredictor: ints(2)}),
		"two-dimensional":             with(1, tags{tagCompression: ints(faxGroup3), tagGroup3Options: ints(1)}),
		"too large for int64":         plain.file(grey(1, 1, 64, nil, plain.number(-1, 8))),
	}
}

func TestBadFilesAreExplained(t *testing.T) {
	for want, file := range badFiles() {
		if _, err := readAll(new(Decoder), file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func compressedFiles() (files [][]byte) {
	for _, compression := range []int{uncompressed, packBits, lzwCoded, deflated, zstandard} {
		s := storage{builder: builder{big, true}, compression: compression, predictor: noPredictor, tiled: true, planar: true, chunkHeight: 2, chunkWidth: 4}
		page := s.page(noise(1, tensor.Uint16, 3, 5, 2))
		files = append(files, s.file(page, page))
	}
	return files
}

func TestFileThatIsCutOffAnywhereIsRefused(t *testing.T) {
	for _, file := range compressedFiles() {
		for n := range file {
			if _, err := readAll(new(Decoder), file[:n]); err == nil {
				t.Fatalf("%d of %d bytes were read without an error", n, len(file))
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, e := range examples() {
		f.Add(e.file)
	}
	for _, file := range badFiles() {
		f.Add(file)
	}
	for _, file := range append(compressedFiles(), imageJStack("3"), jpegTiles(yCbCr)) {
		f.Add(file)
	}
	var reused Decoder
	f.Fuzz(func(t *testing.T, file []byte) {
		got, err := readAll(&reused, file)
		if want, fresh := readAll(new(Decoder), file); (err == nil) != (fresh == nil) || !slices.EqualFunc(got, want, same) {
			t.Errorf("a used decoder gives other pixels than a new one: %v, %v", err, fresh)
		}
	})
}
