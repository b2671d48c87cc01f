package synthetic

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
)

// Photos writes 500×375 JPEGs, of quality 90 and with 4:2:0 colour, in the folders of 8 classes.
// They have the edges and the grain that make a photograph slow to decode.
func Photos(dir string, count int) error {
	const classes = 8
	rng := rand.New(rand.NewPCG(3, 3))
	for i := range count {
		var file bytes.Buffer
		if err := jpeg.Encode(&file, photo(rng), &jpeg.Options{Quality: 90}); err != nil {
			return err
		}
		class := filepath.Join(dir, strconv.Itoa(i%classes))
		if err := os.MkdirAll(class, 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(class, fmt.Sprint(i, ".jpg")), file.Bytes(), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// photo is coloured discs under uneven light.
func photo(rng *rand.Rand) *image.RGBA {
	const width, height, discs = 500, 375, 24
	m := image.NewRGBA(image.Rect(0, 0, width, height))
	paintDisc(m, image.Point{}, width+height, color.RGBA{128, 128, 128, 255})
	shade := func() uint8 { return uint8(50 + rng.IntN(155)) }
	for range discs {
		paintDisc(m, image.Pt(rng.IntN(width), rng.IntN(height)), 10+rng.IntN(90), color.RGBA{shade(), shade(), shade(), 255})
	}

	light, tint := texture(rng, width, height, 1, 128, 0.93+0.4*rng.Float64()), texture(rng, width, height, 4, 128, 1.4)
	for channel := range 3 {
		cast := 12 * rng.NormFloat64()
		for i := range light {
			value := &m.Pix[4*i+channel]
			*value = toByte(float64(*value) + 30*light[i] + cast*tint[i])
		}
	}
	return m
}

func paintDisc(m *image.RGBA, centre image.Point, radius int, c color.RGBA) {
	box := image.Rect(-radius, -radius, radius, radius).Intersect(m.Rect.Sub(centre))
	for y := box.Min.Y; y < box.Max.Y; y++ {
		for x := box.Min.X; x < box.Max.X; x++ {
			if x*x+y*y < radius*radius {
				m.SetRGBA(centre.X+x, centre.Y+y, c)
			}
		}
	}
}
