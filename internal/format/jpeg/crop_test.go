package jpeg

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipe/pipe/internal/format/raster"
)

// decoders has libturbojpeg's too, where it is installed.
func decoders() []Decoder {
	best, _ := Choose("auto")
	return slices.Compact([]Decoder{{}, best})
}

// photo encodes slopes under noise of up to the given strength, in grey or in colour with halved chroma.
func photo(seed uint64, size image.Point, grey bool, noise, quality int) []byte {
	random, bounds := rand.New(rand.NewPCG(seed, 0)), image.Rectangle{Max: size}
	pixels := make([]byte, 4*size.X*size.Y)
	for i := range pixels {
		pixels[i] = uint8(int(seed) + i/4%size.X*(i%4) + i/4/size.X + random.IntN(noise+1))
	}
	var m image.Image = &image.RGBA{Pix: pixels, Stride: 4 * size.X, Rect: bounds}
	if grey {
		m = &image.Gray{Pix: pixels, Stride: size.X, Rect: bounds}
	}
	var file bytes.Buffer
	_ = jpeg.Encode(&file, m, &jpeg.Options{Quality: quality})
	return file.Bytes()
}

// withRestarts joins small images of 3 units each into one of 5×6 units.
func withRestarts() []byte {
	var file []byte
	for i := range 10 {
		piece := photo(uint64(40*i), image.Pt(48, 16), false, 30, 80)
		h, _ := ReadHeader(piece)
		if i == 0 {
			file = slices.Concat(piece[:2], []byte{0xff, restartInterval, 0, 4, 0, 3}, piece[2:h.size])
			binary.BigEndian.PutUint32(file[bytes.Index(file, []byte{0xff, firstFrame})+5:], 96<<16|80)
		}
		file = append(append(file, piece[h.size:len(piece)-1]...), firstRestart+byte(i%8))
	}
	file[len(file)-1] = endOfImage
	return file
}

// compare fails unless decoding a window and decoding everything have the same outcome. It reports whether the file was cropped.
func compare(t interface{ Fatalf(string, ...any) }, c *Cropper, file []byte, window image.Rectangle) bool {
	h, err := ReadHeader(file)
	if err != nil || h.Bytes() > 1<<17 { // A damaged size would only slow the test.
		return false
	}
	window = window.Intersect(image.Rect(0, 0, h.Shape[1], h.Shape[0]))
	for _, d := range decoders() {
		got, want := new(raster.Buffer).Make(h.Type), new(raster.Buffer).Make(h.Type)
		err, wholeErr := c.Decode(d, got, file, h, window), d.Decode(want, file, h)
		if (err == nil) != (wholeErr == nil) {
			t.Fatalf("%v: the window gives %v, the whole %v", d, err, wholeErr)
		}
		left, right := window.Min.X*h.Shape[2], window.Max.X*h.Shape[2]
		for y := window.Min.Y; y < window.Max.Y && err == nil; y++ {
			if !bytes.Equal(got.Row(y).Data[left:right], want.Row(y).Data[left:right]) {
				t.Fatalf("%v: row %d of %v differs", d, y, window)
			}
		}
	}
	_, cropped := c.crop(file, h, window)
	return cropped
}

func TestWindowHasTheWholeImagesPixels(t *testing.T) {
	var reused Cropper
	rapid.Check(t, func(t *rapid.T) {
		size := image.Pt(rapid.IntRange(1, 100).Draw(t, "width"), rapid.IntRange(1, 100).Draw(t, "height"))
		file := photo(1, size, rapid.Bool().Draw(t, "grey"), rapid.IntRange(0, 255).Draw(t, "noise"), rapid.IntRange(1, 100).Draw(t, "quality"))
		x, y := rapid.IntRange(0, size.X), rapid.IntRange(0, size.Y)
		compare(t, &reused, file, image.Rect(x.Draw(t, "x0"), y.Draw(t, "y0"), x.Draw(t, "x1"), y.Draw(t, "y1")))
	})
}

func TestRegularFilesAreCroppedWhereverTheWindowIs(t *testing.T) {
	for name, file := range map[string][]byte{
		"full blocks and long codes": photo(1, image.Pt(83, 97), false, 255, 100),
		"empty blocks":               photo(1, image.Pt(83, 97), true, 0, 5),
		"restarts":                   withRestarts(),
	} {
		for _, corner := range []image.Point{{0, 0}, {16, 32}, {17, 33}, {79, 0}, {47, 95}} {
			if !compare(t, new(Cropper), file, image.Rectangle{corner, corner.Add(image.Pt(31, 15))}) {
				t.Errorf("%s: not cropped at %v", name, corner)
			}
		}
	}
}

func TestDamageOutsideTheWindowHasTheSameEffectAsWithoutOne(t *testing.T) {
	var reused Cropper
	file, window := photo(1, image.Pt(32, 48), false, 20, 50), image.Rect(0, 0, 8, 8)
	for i := range file {
		damaged := slices.Clone(file)
		damaged[i] ^= 0x11
		compare(t, &reused, damaged, window)
		compare(t, &reused, file[:i], window)
	}
}

func FuzzCrop(f *testing.F) {
	f.Add(withRestarts(), uint8(20), uint8(40))
	f.Add(photo(1, image.Pt(50, 40), false, 40, 70), uint8(33), uint8(0))
	f.Add(photo(1, image.Pt(30, 20), true, 255, 100), uint8(9), uint8(9))
	var reused Cropper
	f.Fuzz(func(t *testing.T, file []byte, x, y uint8) {
		compare(t, &reused, file, image.Rect(0, 0, 7, 7).Add(image.Pt(int(x), int(y))))
	})
}

// BenchmarkDecode takes an image of the size and detail of a photo from the web, whole and as an average random crop.
func BenchmarkDecode(b *testing.B) {
	file := photo(1, image.Pt(500, 375), false, 40, 90)
	h, _ := ReadHeader(file)
	for _, d := range decoders() {
		for name, window := range map[string]image.Rectangle{"whole": image.Rect(0, 0, 500, 375), "crop": image.Rect(100, 50, 390, 315)} {
			b.Run(d.String()+"/"+name, func(b *testing.B) {
				c, pixels := new(Cropper), new(raster.Buffer).Make(h.Type)
				b.SetBytes(int64(len(file)))
				for b.Loop() {
					if err := c.Decode(d, pixels, file, h, window); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
