package main

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math"
	"math/rand/v2"
	"path"
)

// shapes are the classes. Each says whether it covers a point, where x and y run from -1 to 1 across the shape.
var shapes = []struct {
	name   string
	covers func(x, y float64) bool
}{
	{"circle", func(x, y float64) bool { return math.Hypot(x, y) < 1 }},
	{"cross", func(x, y float64) bool {
		return max(math.Abs(x), math.Abs(y)) < 1 && min(math.Abs(x), math.Abs(y)) < 0.3
	}},
	{"triangle", func(x, y float64) bool { return y < 1 && 2*math.Abs(x) < y+1 }},
}

// canvas is a picture, and the mask that gives the class of each of its pixels: 0 for the background, or 1 plus an
// index into shapes.
type canvas struct {
	picture *image.RGBA
	mask    *image.Gray
}

// newCanvas gives a dark, noisy background.
func newCanvas(width, height int, rng *rand.Rand) canvas {
	bounds := image.Rect(0, 0, width, height)
	c := canvas{image.NewRGBA(bounds), image.NewGray(bounds)}
	for y := range height {
		for x := range width {
			c.picture.SetRGBA(x, y, randomColour(20, 90, rng))
		}
	}
	return c
}

// draw adds a bright shape at a random place that is wholly inside the picture.
func (c canvas) draw(shape int, radius float64, rng *rand.Rand) {
	size := c.picture.Rect.Size()
	centreX := radius + rng.Float64()*(float64(size.X)-2*radius)
	centreY := radius + rng.Float64()*(float64(size.Y)-2*radius)
	colour := randomColour(110, 255, rng)
	for y := range size.Y {
		for x := range size.X {
			if shapes[shape].covers((float64(x)-centreX)/radius, (float64(y)-centreY)/radius) {
				c.picture.SetRGBA(x, y, colour)
				c.mask.SetGray(x, y, color.Gray{Y: uint8(shape + 1)})
			}
		}
	}
}

func randomColour(low, high int, rng *rand.Rand) color.RGBA {
	channel := func() uint8 { return uint8(low + rng.IntN(high-low)) }
	return color.RGBA{R: channel(), G: channel(), B: channel(), A: 255}
}

// writePhotos writes pictures of one shape each, in mixed sizes: a folder for each class, and a few unsorted ones.
func writePhotos(dir string, rng *rand.Rand) error {
	for shape, class := range shapes {
		names := []string{fmt.Sprintf("unsorted/%d.jpg", shape+1)}
		for i := range 200 {
			names = append(names, fmt.Sprintf("photos/%s/%d.jpg", class.name, i+1))
		}
		for _, name := range names {
			c := newCanvas(56+rng.IntN(16), 56+rng.IntN(16), rng)
			c.draw(shape, 14+8*rng.Float64(), rng)
			if err := writeImage(dir, name, c.picture); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeScenes writes pictures of two shapes with their masks, and two larger pictures without.
func writeScenes(dir string, rng *rand.Rand) error {
	scene := func(width, height, count int) canvas {
		c := newCanvas(width, height, rng)
		for range count {
			c.draw(rng.IntN(len(shapes)), 5+3*rng.Float64(), rng)
		}
		return c
	}
	images := map[string]image.Image{
		"new-scenes/north.png": scene(128, 96, 14).picture,
		"new-scenes/south.png": scene(100, 70, 9).picture,
	}
	for i := range 300 {
		c := scene(32, 32, 2)
		images[fmt.Sprintf("scenes/images/%d.png", i+1)] = c.picture
		images[fmt.Sprintf("scenes/masks/%d.png", i+1)] = c.mask
	}
	for name, m := range images {
		if err := writeImage(dir, name, m); err != nil {
			return err
		}
	}
	return nil
}

// writeImage writes a JPEG or a PNG, as the name's extension says.
func writeImage(dir, name string, m image.Image) error {
	var data bytes.Buffer
	var err error
	if path.Ext(name) == ".jpg" {
		err = jpeg.Encode(&data, m, nil)
	} else {
		err = png.Encode(&data, m)
	}
	if err != nil {
		return err
	}
	return writeFile(dir, name, data.Bytes())
}
