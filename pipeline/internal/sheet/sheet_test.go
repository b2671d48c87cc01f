package sheet

import (
	"image"
	"image/color"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

func drawn(t *testing.T, samples ...Sample) *image.RGBA {
	t.Helper()
	sheet, err := Draw(samples)
	if err != nil {
		t.Fatal(err)
	}
	return sheet.(*image.RGBA)
}

func of(name string, t tensor.Tensor, more ...Field) Sample {
	return Sample{Fields: append(more, Field{name, t})}
}

// row gives the colours of the first cell, which shows an image of 1×4 pixels.
func row(sheet *image.RGBA) (colours []color.RGBA) {
	for x := range 4 {
		colours = append(colours, sheet.RGBAAt(gap+x*minCell/4, gap))
	}
	return colours
}

func greys(shades ...uint8) (colours []color.RGBA) {
	for _, v := range shades {
		colours = append(colours, color.RGBA{v, v, v, 255})
	}
	return colours
}

func TestValuesAreScaledForDisplay(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for name, c := range map[string]struct {
		image tensor.Tensor
		want  []color.RGBA
	}{
		"bytes as they are": {tensor.Of([]uint8{10, 20, 30, 200}, 1, 4), greys(10, 20, 30, 200)},
		"class numbers":     {tensor.Of([]uint8{0, 1, 2, 3}, 1, 4, 1), greys(0, 85, 170, 255)},
		"signed":            {tensor.Of([]int16{-1000, 0, 0, 4000}, 1, 4), greys(0, 51, 51, 255)},
		"not finite":        {tensor.Of([]float32{-1, nan, inf, 1}, 1, 4), greys(0, 0, 255, 255)},
		"constant":          {tensor.New(tensor.Float32, 1, 4, 3), greys(0, 0, 0, 0)},
		"alpha is left out": {tensor.Of(slices.Repeat([]float32{0, 1, 0, 255}, 4), 1, 4, 4), slices.Repeat([]color.RGBA{{0, 255, 0, 255}}, 4)},
	} {
		if got := row(drawn(t, of("x", c.image))); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestSmallerMaskIsCentredAndTintsItsClasses(t *testing.T) {
	grey := greys(100)[0]
	want := []color.RGBA{mix(grey, color.RGBA{}), grey, mix(grey, tints[1]), mix(grey, color.RGBA{})}
	for _, mask := range []tensor.Tensor{tensor.Of([]int32{0, 2}, 1, 2), tensor.Of([]float32{1, 0, 0, 0, 0, 1}, 1, 2, 3)} {
		if got := row(drawn(t, of("photo", tensor.Of([]uint8{100, 100, 100, 100}, 1, 4), Field{"mask", mask}))); !slices.Equal(got, want) {
			t.Errorf("%v: got %v, want %v", mask.Type, got, want)
		}
	}
}

func TestCaptionEndsWithTheLabel(t *testing.T) {
	s := of("image", tensor.New(tensor.Uint8, 4, 4), Field{"label", tensor.Of([]int64{1})})
	s.Caption = "a.png"
	for want, classes := range map[string][]string{"a.png label 1": nil, "a.png dog": {"cat", "dog"}} {
		s.Classes = classes
		if v, err := newView(s); err != nil || v.caption != want {
			t.Errorf("got %q, %v; want %q", v.caption, err, want)
		}
	}
	if slices.Equal(drawn(t, s).Pix, drawn(t, of("image", s.Fields[1].Tensor)).Pix) {
		t.Error("the caption is not drawn")
	}
}

func TestImagesOfAnySizeShareAGrid(t *testing.T) {
	wide, small := of("x", tensor.New(tensor.Uint8, 1, 2000)), of("x", tensor.New(tensor.Uint8, 8, 8))
	want := image.Pt(gap+2*(maxCell+gap), gap+2*(minCell+captionHeight+gap))
	if got := drawn(t, wide, small, small).Rect.Max; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSampleWithoutAnImageIsExplained(t *testing.T) {
	if _, err := Draw([]Sample{of("x", tensor.New(tensor.Float32, 784))}); err == nil || !strings.Contains(err.Error(), "x [784]") {
		t.Errorf("got %v", err)
	}
}
