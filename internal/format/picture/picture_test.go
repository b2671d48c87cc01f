package picture

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/color"
	gojpeg "image/jpeg"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/format/jpeg"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/format/tiff"
	"github.com/pipe/pipe/internal/tensor"
)

func same(a, b tensor.Tensor) bool { return a.Equal(b.Type) && bytes.Equal(a.Data, b.Data) }

// decode also checks that the header alone tells the result's type.
func decode(t testing.TB, file []byte, o Options) (tensor.Tensor, error) {
	t.Helper()
	d := NewDecoder(o)
	got, err := d.Decode(bytes.NewReader(file), Only, new(raster.Buffer).Make)
	if promised, headerErr := d.Type(bytes.NewReader(file), Only); err == nil && (headerErr != nil || !promised.Equal(got.Type)) {
		t.Errorf("the header promised %v, %v; got %v", promised, headerErr, got.Type)
	}
	return got, err
}

func pngOf(t tensor.Tensor) []byte {
	var file bytes.Buffer
	_ = WritePNG(&file, t)
	return file.Bytes()
}

func tiffOf(t testing.TB, pages ...tensor.Tensor) []byte {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "image"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	w := tiff.NewWriter(file)
	for _, page := range pages {
		_ = w.WritePage(page)
	}
	_ = w.Close()
	data, _ := os.ReadFile(file.Name())
	return data
}

// withChunk adds a chunk after a PNG's header.
func withChunk(file []byte, name string, data []byte) []byte {
	const headerEnd = 33
	return slices.Concat(file[:headerEnd], appendChunk(nil, name, data), file[headerEnd:])
}

// withSegment adds an APP1 segment at the start of a JPEG.
func withSegment(file, body []byte) []byte {
	return slices.Concat(file[:2], binary.BigEndian.AppendUint16([]byte{0xff, 0xe1}, uint16(len(body)+2)), body, file[2:])
}

func exif(orientation byte) []byte {
	return append([]byte("MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00"), orientation, 0, 0, 0, 0, 0, 0)
}

// gradient is smooth, so that JPEG keeps it well.
func gradient(height, width int) *image.RGBA {
	m := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			m.SetRGBA(x, y, color.RGBA{uint8(200 - x), uint8(30 + y), uint8(x + y), 255})
		}
	}
	return m
}

func jpegOf(m image.Image) []byte {
	var file bytes.Buffer
	_ = gojpeg.Encode(&file, m, &gojpeg.Options{Quality: 95})
	return file.Bytes()
}

// decoders has libturbojpeg's too, where it is installed.
func decoders() []jpeg.Decoder {
	best, _ := jpeg.Choose("auto")
	return slices.Compact([]jpeg.Decoder{{}, best})
}

func palettePNG() []byte {
	m := image.NewPaletted(image.Rect(0, 0, 3, 1), color.Palette{color.NRGBA{9, 9, 9, 0}, color.NRGBA{255, 0, 0, 255}, color.NRGBA{0, 0, 255, 255}})
	copy(m.Pix, []byte{2, 0, 1})
	var file bytes.Buffer
	_ = png.Encode(&file, m)
	return file.Bytes()
}

func TestWrittenPNGKeepsItsTypeAndChannels(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Uint8, tensor.Uint16} {
		for channels := 1; channels <= 4; channels++ {
			want := tensor.New(dtype, 5, 7, channels)
			_, _ = rand.NewChaCha8([32]byte{}).Read(want.Data)
			if got, err := decode(t, pngOf(want), Options{}); err != nil || !same(got, want) {
				t.Errorf("%v: got %v, %v", want.Type, got, err)
			}
		}
	}
}

func TestOnlySomeTensorsCanBePNGs(t *testing.T) {
	for want, image := range map[string]tensor.Tensor{
		"not [4]": tensor.New(tensor.Uint8, 4), "add an argmax": tensor.New(tensor.Uint8, 4, 4, 5), "add a cast": tensor.New(tensor.Float32, 4, 4),
	} {
		if err := WritePNG(nil, image); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestColourKeyAddsNoChannel(t *testing.T) {
	want := tensor.Of([]uint8{1, 2, 3, 4, 5, 6}, 1, 2, 3)
	if got, err := decode(t, withChunk(pngOf(want), "tRNS", []byte{0, 1, 0, 2, 0, 3}), Options{}); err != nil || !same(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestPaletteGivesIndicesUnlessColoursAreAskedFor(t *testing.T) {
	for o, want := range map[Options][]byte{
		{}:                                 {2, 0, 1},
		{Channels: 1}:                      {2, 0, 1},
		{Channels: 1, PaletteAsGrey: true}: {29, 9, 76},
		{Channels: 3}:                      {0, 0, 255, 9, 9, 9, 255, 0, 0},
		{Channels: 4}:                      {0, 0, 255, 255, 9, 9, 9, 0, 255, 0, 0, 255},
	} {
		if got, err := decode(t, palettePNG(), o); err != nil || !bytes.Equal(got.Data, want) {
			t.Errorf("%+v: got %v, %v", o, got.Data, err)
		}
	}
}

func TestChannelsConvertAmongGreyAndColour(t *testing.T) {
	const opaque, luma = 65535, 1815
	for from, pixels := range [][4][]uint16{ // from each number of channels, to each
		{{700}, {700, opaque}, {700, 700, 700}, {700, 700, 700, opaque}},
		{{700}, {700, 5}, {700, 700, 700}, {700, 700, 700, 5}},
		{{luma}, {luma, opaque}, {1000, 2000, 3000}, {1000, 2000, 3000, opaque}},
		{{luma}, {luma, 5}, {1000, 2000, 3000}, {1000, 2000, 3000, 5}},
	} {
		image := func(i int) tensor.Tensor { return tensor.Of(slices.Repeat(pixels[i], 600), 2, 300, i+1) }
		for to := range pixels {
			if got, err := decode(t, pngOf(image(from)), Options{Channels: to + 1}); err != nil || !same(got, image(to)) {
				t.Errorf("%d to %d channels: got %v, %v", from+1, to+1, got.Type, err)
			}
		}
	}
}

func TestOrientationIsAppliedUnlessSwitchedOff(t *testing.T) {
	stored := tensor.Of([]uint8{1, 2, 3, 4, 5, 6}, 2, 3, 1)
	for orientation, want := range [][]uint8{
		{1, 2, 3, 4, 5, 6}, {1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1}, {4, 5, 6, 1, 2, 3},
		{1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3}, {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4},
	} {
		file := withChunk(pngOf(stored), "eXIf", exif(byte(orientation)))
		if got, err := decode(t, file, Options{EXIF: true}); err != nil || !bytes.Equal(got.Data, want) || (got.Shape[0] == 3) != (orientation > 4) {
			t.Errorf("orientation %d: got %v, %v", orientation, got, err)
		}
		if got, err := decode(t, file, Options{}); err != nil || !same(got, stored) {
			t.Errorf("orientation %d, switched off: got %v, %v", orientation, got, err)
		}
	}
}

func TestJPEGsOrientationIsFoundInALongHeader(t *testing.T) {
	file := withSegment(withSegment(jpegOf(gradient(8, 16)), append([]byte("Exif\x00\x00"), exif(6)...)), make([]byte, 60_000))
	if got, err := decode(t, file, Options{EXIF: true}); err != nil || !got.Shape.Equal(tensor.Shape{16, 8, 3}) {
		t.Errorf("got %v, %v", got.Type, err)
	}
}

func TestBothJPEGDecodersGiveThePicture(t *testing.T) {
	colour := gradient(37, 53)
	grey := image.NewGray(colour.Rect)
	for i := range grey.Pix {
		grey.Pix[i] = colour.Pix[4*i]
	}
	file := jpegOf(colour)
	frame := bytes.Index(file, []byte{0xff, 0xc0})
	withStrayBytes := slices.Concat(file[:frame], []byte{0, 0}, file[frame:])
	for _, decoder := range decoders() {
		for i, file := range [][]byte{jpegOf(grey), file, withStrayBytes} {
			got, err := decode(t, file, Options{JPEG: decoder})
			channels := min(1+2*i, 3)
			if err != nil || !got.Shape.Equal(tensor.Shape{37, 53, channels}) {
				t.Fatalf("%v, file %d: got %v, %v", decoder, i, got.Type, err)
			}
			for j, v := range got.Data {
				if d := int(v) - int(colour.Pix[j/channels*4+j%channels]); d < -5 || d > 5 {
					t.Fatalf("%v, file %d: value %d is off by %d", decoder, i, j, d)
				}
			}
		}
	}
}

func TestWindowOfATurnedJPEGHasTheWholeImagesPixels(t *testing.T) {
	window := image.Rect(3, 20, 17, 41)
	for orientation := range byte(9) {
		file, o := withSegment(jpegOf(gradient(90, 130)), append([]byte("Exif\x00\x00"), exif(orientation)...)), Options{EXIF: true, Channels: 1}
		want, _ := decode(t, file, o)
		got, err := NewDecoder(o).DecodeWindow(bytes.NewReader(file), Only, new(raster.Buffer).Make, func(tensor.Type) image.Rectangle { return window })
		if err != nil || same(got, want) {
			t.Fatalf("orientation %d: the whole image was decoded, or %v", orientation, err)
		}
		for y := window.Min.Y; y < window.Max.Y; y++ {
			if !bytes.Equal(got.Row(y).Data[window.Min.X:window.Max.X], want.Row(y).Data[window.Min.X:window.Max.X]) {
				t.Fatalf("orientation %d: row %d differs", orientation, y)
			}
		}
	}
}

func TestStackListsItsPagesAndIsNotTakenForOneImage(t *testing.T) {
	second := tensor.Of([]int16{-1, 2}, 1, 2, 1)
	file := tiffOf(t, tensor.New(tensor.Int16, 3, 3), second)
	pages, err := Pages(bytes.NewReader(file))
	if err != nil || len(pages) != 2 {
		t.Fatalf("got %v, %v", pages, err)
	}
	if got, err := NewDecoder(Options{}).Decode(bytes.NewReader(file), pages[1], new(raster.Buffer).Make); err != nil || !same(got, second) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := decode(t, file, Options{}); err == nil || !strings.Contains(err.Error(), "has 2 pages") {
		t.Errorf("got %v", err)
	}
}

func TestFileThatIsCutOffAnywhereIsRefused(t *testing.T) {
	for _, decoder := range decoders() {
		for _, file := range [][]byte{jpegOf(gradient(20, 20)), palettePNG()} {
			for n := range file {
				if _, err := decode(t, file[:n], Options{JPEG: decoder}); err == nil {
					t.Fatalf("%v read %d of %d bytes without an error", decoder, n, len(file))
				}
			}
		}
	}
}

func badFiles(t testing.TB) map[string][]byte {
	claiming := func(size string) []byte {
		file := pngOf(tensor.New(tensor.Uint8, 1, 1))
		copy(file[16:], size+size)
		return file
	}
	photo := jpegOf(gradient(20, 20))
	patched := func(at int, with string) []byte {
		file := slices.Clone(photo)
		copy(file[bytes.Index(file, []byte{0xff, 0xc0})+at:], with)
		return file
	}
	return map[string][]byte{
		"the file is empty":                {},
		`starts with "<html>"`:             []byte("<html>"),
		"a HEIC image":                     []byte("\x00\x00\x00\x18ftypheic"),
		"an animated WebP":                 []byte("RIFF\x16\x00\x00\x00WEBPVP8X\x0a\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x00\x00"),
		"a uint8 WebP of 16384×16384":      []byte("RIFF\x12\x00\x00\x00WEBPVP8L\x06\x00\x00\x00\x2f\xff\xff\xff\x0f\x00"),
		"a uint8 GIF of 12288×12288":       []byte("GIF89a\x00\x30\x00\x30\x00\x00\x00,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02"),
		`starts with "BMX bikes, by make"`: []byte("BMX bikes, by make"),
		"data ends too soon":               []byte("P6 9000 9000 255\n"),
		"allows at most 3":                 []byte("P2 1 1 3 4"),
		"where a number belongs":           []byte("P3 1 1 255 0 -1 0"),
		"over the limit":                   claiming("\x7f\xff\xff\xff"),
		"cut off":                          claiming("\x00\x00\x20\x00"),
		"a uint8 PNG of 12288×12288":       claiming("\x00\x00\x30\x00"),
		"ends too soon":                    patched(5, "\x30\x00\x30\x00"),
		"save it as baseline":              patched(1, "\xc2\x00\x11\x08\x30\x00\x30\x00"),
		"12 bits":                          patched(4, "\x0c"),
		"its 5 channels":                   tiffOf(t, tensor.New(tensor.Uint8, 1, 1, 5)),
		"1000 scans":                       append(photo[:len(photo)-9:len(photo)-9], bytes.Repeat([]byte{0xff, 0xda}, 1001)...),
	}
}

func TestBadFilesAreExplained(t *testing.T) {
	for _, decoder := range decoders() {
		for want, file := range badFiles(t) {
			if _, err := decode(t, file, Options{Channels: 3, JPEG: decoder}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%v: got %v, want %q", decoder, err, want)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, file := range badFiles(f) {
		f.Add(file, uint8(0))
	}
	for _, c := range otherFormatCases() {
		f.Add(c.file, uint8(c.channels))
	}
	f.Add(palettePNG(), uint8(3))
	f.Add(withChunk(pngOf(tensor.New(tensor.Uint16, 2, 3, 2)), "eXIf", exif(5)), uint8(1))
	f.Add(withSegment(jpegOf(gradient(9, 17)), append([]byte("Exif\x00\x00"), exif(8)...)), uint8(4))
	f.Fuzz(func(t *testing.T, file []byte, channels uint8) {
		for _, decoder := range decoders() {
			_, _ = decode(t, file, Options{Channels: int(channels % 5), EXIF: true, JPEG: decoder}) // It checks the type.
		}
	})
}
