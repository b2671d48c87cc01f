package images

import (
	"fmt"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// columnDecoder turns one column's stored images into the values of its field, on one goroutine.
type columnDecoder struct {
	column  *column
	picture *picture.Decoder
	page    raster.Buffer // for pixels that are not yet the field's values
}

func (c *column) newDecoder() *columnDecoder {
	return &columnDecoder{column: c, picture: picture.NewDecoder(c.options)}
}

// typeOf gives the type of the result of decode, from the headers alone.
func (d *columnDecoder) typeOf(f raster.File, image storedImage) (tensor.Type, error) {
	t, err := d.picture.Type(f, image.page)
	switch {
	case err != nil:
		return t, err
	case d.column.colours != nil:
		return d.column.colours.result(t)
	case image.channels != nil:
		return joinedType(t, len(image.channels))
	}
	return t, nil
}

func (d *columnDecoder) decode(f raster.File, image storedImage, into *sample.Buffer) (err error) {
	switch {
	case d.column.colours != nil:
		err = d.decodeColours(f, image, into)
	case image.channels != nil:
		err = d.joinPages(f, image.channels, into)
	default:
		_, err = d.picture.DecodeWindow(f, image.page, into.Make, into.Window)
	}
	if err != nil {
		return err
	}
	return d.column.checkPixels(into.Type)
}

func (d *columnDecoder) decodeColours(f raster.File, image storedImage, into *sample.Buffer) error {
	rgb, err := d.picture.Decode(f, image.page, d.page.Make)
	if err != nil {
		return err
	}
	t, err := d.column.colours.result(rgb.Type)
	if err != nil {
		return err
	}
	return d.column.colours.apply(into.Make(t), rgb)
}

func joinedType(page tensor.Type, pages int) (tensor.Type, error) {
	return raster.NewType(page.DType, page.Shape[0], page.Shape[1], page.Shape[2]*pages)
}

// joinPages puts the pages' channels side by side.
func (d *columnDecoder) joinPages(f raster.File, pages []picture.Page, into *sample.Buffer) error {
	var first tensor.Type
	for i, page := range pages {
		pixels, err := d.picture.Decode(f, page, d.page.Make)
		if err != nil {
			return err
		}
		if i == 0 {
			joined, err := joinedType(pixels.Type, len(pages))
			if err != nil {
				return err
			}
			first = pixels.Type
			into.Make(joined)
		} else if !pixels.Equal(first) {
			return fmt.Errorf("its pages are %v and %v, so they cannot be the channels of one image; remove pages: channels", first, pixels.Type)
		}
		raster.CopyChannels(into.Tensor, pixels, i)
	}
	return nil
}
