// Package sheet draws a grid of samples with their masks and captions, as torchvision's make_grid does, so that
// people can see what a model will see.
package sheet

import (
	"errors"
	"image"
	"image/color"
	"image/draw"
	"math"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/pipe/pipe/internal/tensor"
)

// Field is one named tensor of a sample, without a batch axis.
type Field struct {
	Name   string
	Tensor tensor.Tensor
}

// Sample is what one cell of a sheet shows.
type Sample struct {
	Fields  []Field
	Caption string   // a scalar field named label is added to it
	Classes []string // the names of the label's numbers, if it has any
	Slices  bool     // whether its image is what Section.Slices gives
}

// The sheet's measures, in pixels.
const (
	minCell       = 128  // smaller images are enlarged by a whole factor
	maxCell       = 384  // larger ones are reduced
	maxSheetSide  = 8192 // cells shrink to keep the images within this
	gap           = 6
	captionHeight = 16
)

var (
	background = image.NewUniform(color.Gray{Y: 32})
	textColour = image.NewUniform(color.Gray{Y: 230})
)

// Draw gives a contact sheet of each sample's image: the field named image or x, else the first that is shaped like one.
// A field named mask, of class numbers or one-hot, is laid over it in colours. All images share one scale of
// brightness, so that they can be compared. A volume is shown as three orthogonal slices.
func Draw(samples []Sample) (image.Image, error) {
	if len(samples) == 0 {
		return nil, errors.New("there are no samples to draw")
	}
	views := make([]view, len(samples))
	for i, s := range samples {
		var err error
		if views[i], err = newView(s); err != nil {
			return nil, err
		}
	}
	columns := int(math.Ceil(math.Sqrt(float64(len(views)) / float64(views[0].across*views[0].across))))
	side, shades := max(min(maxCell, maxSheetSide/columns/views[0].across), 1), scaleOf(views)
	var cell image.Point
	pictures := make([]image.Image, len(views))
	for i, v := range views {
		pictures[i] = v.render(shades, side)
		cell = image.Rectangle{Max: cell}.Union(pictures[i].Bounds()).Max
	}
	step := cell.Add(image.Pt(gap, captionHeight+gap))
	sheet := image.NewRGBA(image.Rect(0, 0, gap+columns*step.X, gap+(len(views)+columns-1)/columns*step.Y))
	draw.Draw(sheet, sheet.Rect, background, image.Point{}, draw.Src)
	for i, picture := range pictures {
		corner := image.Pt(gap+i%columns*step.X, gap+i/columns*step.Y)
		draw.Draw(sheet, picture.Bounds().Add(corner.Add(cell.Sub(picture.Bounds().Max).Div(2))), picture, image.Point{}, draw.Src)
		write(sheet, views[i].caption, corner.Add(image.Pt(0, cell.Y)), cell.X)
	}
	return sheet, nil
}

// write sets a line of text below corner. A long one loses its start, since a path says most at its end.
func write(sheet draw.Image, text string, corner image.Point, width int) {
	const cut = ".."
	face := basicfont.Face7x13
	if letters, room := []rune(text), width/face.Advance; len(letters) > room {
		if room <= len(cut) {
			return
		}
		text = cut + string(letters[len(letters)-room+len(cut):])
	}
	pen := font.Drawer{Dst: sheet, Src: textColour, Face: face, Dot: fixed.P(corner.X, corner.Y+face.Height)}
	pen.DrawString(text)
}
