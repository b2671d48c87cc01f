package picture

import (
	"bytes"
	"encoding/hex"
	"image"
	"image/color"
	"image/gif"
	"slices"
	"testing"

	"golang.org/x/image/bmp"

	"github.com/pipe/pipe/internal/tensor"
)

type formatCase struct {
	name      string
	file      []byte
	channels  int
	want      tensor.Tensor
	tolerance float32
}

func otherFormatCases() []formatCase {
	pixels := func(height, width int, values ...uint8) tensor.Tensor {
		return tensor.Of(values, height, width, len(values)/height/width)
	}
	bmpOf := func(m image.Image) []byte {
		var file bytes.Buffer
		_ = bmp.Encode(&file, m)
		return file.Bytes()
	}
	fromHex := func(text string) []byte {
		file, _ := hex.DecodeString(text)
		return file
	}
	colours := color.Palette{color.RGBA{1, 2, 3, 255}, color.RGBA{4, 5, 6, 255}, color.RGBA{}}
	corner := &image.Paletted{Pix: []byte{1, 0}, Stride: 2, Rect: image.Rect(1, 1, 3, 2), Palette: colours}
	var animation bytes.Buffer
	_ = gif.EncodeAll(&animation, &gif.GIF{
		Image: []*image.Paletted{corner, image.NewPaletted(image.Rect(0, 0, 3, 2), colours)}, Delay: []int{1, 1},
		Config: image.Config{Width: 3, Height: 2, ColorModel: color.Palette{color.White, color.Black}},
	})
	return []formatCase{
		{"BMP", bmpOf(&image.RGBA{Pix: []byte{1, 2, 3, 255, 4, 5, 6, 255}, Stride: 4, Rect: image.Rect(0, 0, 1, 2)}), 0, pixels(2, 1, 1, 2, 3, 4, 5, 6), 0},
		{"BMP indices", bmpOf(corner), 0, pixels(1, 2, 1, 0), 0},
		{"BMP palette", bmpOf(corner), 3, pixels(1, 2, 4, 5, 6, 1, 2, 3), 0},
		{"GIF indices", animation.Bytes(), 0, pixels(2, 3, 2, 2, 2, 2, 1, 0), 0},
		{"GIF colours", animation.Bytes(), 4, pixels(2, 3, slices.Concat(make([]byte, 16), []byte{4, 5, 6, 255, 1, 2, 3, 255})...), 0},
		{"PBM text", []byte("P1\n# note\n3 1\n10 1"), 0, pixels(1, 3, 0, 255, 0), 0},
		{"PGM text", []byte("P2 3 1 15 0 5 15"), 0, pixels(1, 3, 0, 85, 255), 0},
		{"PPM text", []byte("P3 1 1 255 1 20 255\n"), 0, pixels(1, 1, 1, 20, 255), 0},
		{"PBM", []byte("P4 2 2\n\x80\x40"), 0, pixels(2, 2, 0, 255, 255, 0), 0},
		{"PGM of 12 bits", []byte("P5 2 1 4095\n\x01\x02\x0f\xff"), 0, tensor.Of([]uint16{258, 4095}, 1, 2, 1), 0},
		{"PPM", []byte("P6 1 1 255\n\n #"), 0, pixels(1, 1, '\n', ' ', '#'), 0},
		// libwebp wrote these files, and decodes them to these values.
		{"lossy WebP", fromHex("524946463e0000005745425056503820320000009001009d012a0300020001402625a40002e748137000fe4fc7ac9749e9bfff11ebf8f5af9f305b7191d0475f2e0d0f3a0000"),
			0, pixels(2, 3, 77, 80, 61, 0, 0, 0, 255, 255, 249, 150, 153, 134, 34, 36, 22, 129, 130, 123), 1},
		{"lossy WebP with alpha", fromHex("524946466e00000057454250565038580a00000010000000020000010000414c50480700000000ff80ffff01ff005650382040000000d001009d012a03000200014026" +
			"258c0274010ef780e40000fe4fc7ac9749e9bfff11ebf8f5af9f305b7191d0475e7efb8f5fff24c57e8fdf3ffe44b524c00000"),
			0, pixels(2, 3, 86, 86, 6, 255, 5, 1, 0, 128, 255, 254, 237, 255, 160, 159, 80, 255, 43, 39, 0, 1, 137, 129, 111, 255), 1},
		{"lossless WebP, upside down", fromHex("524946467c00000057454250565038580a000000180000000200000100005650384c3b0000002f024000102f20a621a68398fabf6a9049dbb46f05cffe08b26d367fa1" +
			"21dcea0201c2ba716298c31c549bada0906d0438742fd0195c44ff637a0100455849461a0000004d4d002a00000008000101120003000000010003000000000000"),
			0, pixels(2, 3, 128, 128, 128, 255, 10, 20, 200, 1, 0, 255, 0, 255, 255, 255, 255, 255, 0, 0, 0, 128, 255, 0, 0, 255), 0},
	}
}

func TestOtherFormats(t *testing.T) {
	for _, c := range otherFormatCases() {
		got, err := decode(t, c.file, Options{Channels: c.channels, EXIF: true})
		near := func(a, b float32) bool { return max(a-b, b-a) <= c.tolerance }
		if err != nil || !got.Equal(c.want.Type) || !slices.EqualFunc(got.As(tensor.Float32).Float32s(), c.want.As(tensor.Float32).Float32s(), near) {
			t.Errorf("%s: got %v %v, %v; want %v %v", c.name, got.Type, got.Data, err, c.want.Type, c.want.Data)
		}
	}
}

func TestOtherFormatsSurviveDamageAnywhere(t *testing.T) {
	for _, c := range otherFormatCases() {
		if _, err := decode(t, c.file[:len(c.file)/2], Options{}); err == nil {
			t.Errorf("%s: half of the file was read without an error", c.name)
		}
		for i := range min(len(c.file), 150) {
			_, _ = decode(t, c.file[:i], Options{}) // It checks the type.
			for _, flip := range []byte{0x01, 0x10, 0x80, 0xff} {
				damaged := slices.Clone(c.file)
				damaged[i] ^= flip
				_, _ = decode(t, damaged, Options{Channels: 3, EXIF: true})
			}
		}
	}
}
