package images

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// probeCount is how many headers of a field are read before the run.
const probeCount = 256

// column is one field's images.
type column struct {
	field      sample.Field
	files      source.FieldFiles
	options    picture.Options
	colours    *colourTable // set if colours become class numbers
	joinsPages bool         // whether a file's pages are channels

	// These are set by probe.
	images        []storedImage // one for each sample
	probed        []probedImage
	hasStacks     bool   // whether any file has several pages
	splitChannels string // a file whose pages are read as samples, though it says that they are channels
}

type storedImage struct {
	file     int
	page     picture.Page
	channels []picture.Page // all its pages, if they are its channels
	number   int            // its number in its file
	whole    bool           // whether it is the only image in its file
}

func newColumn(field string, options picture.Options, channels int) *column {
	// With one channel, a mask needs the indices of a palette image, but a photo needs their brightness.
	options.Channels, options.PaletteAsGrey = channels, field == "image"
	return &column{field: sample.Field{Name: field}, files: source.FieldFiles{Field: field}, options: options}
}

// warm fetches the headers of some remote files, many at once.
func (c *column) warm(ctx context.Context, files []int) {
	if !c.files.IsRemote() {
		return
	}
	path := func(i int) string { return c.files.Listing.Path(files[i]) }
	storage.Warm(len(files), path, func(i int) error {
		return source.WithImageFile(ctx, path(i), func(f raster.File) error {
			pages, err := picture.Pages(f)
			if err == nil {
				_, err = c.newDecoder().typeOf(f, storedImage{page: pages[0]})
			}
			return err
		})
	})
}

// describe names an image for a message.
func (c *column) describe(image storedImage) string {
	if image.whole {
		return c.files.Listing.Path(image.file)
	}
	return fmt.Sprintf("%s, page %d", c.files.Listing.Path(image.file), image.number)
}

func (c *column) errorIn(image storedImage, err error) error {
	return fmt.Errorf("%s: %w", c.describe(image), err)
}

// probe lists the images in the files, and finds their type from some of the headers.
// With skip, a file that cannot be read is not an error here: the run counts it later.
func (c *column) probe(ctx context.Context, skip bool) error {
	if err := c.listPages(ctx); err != nil {
		return err
	}
	decoder := c.newDecoder()
	var unreadable error
	for _, i := range evenlySpaced(len(c.images), probeCount) {
		p := probedImage{index: i, image: c.images[i]}
		err := source.WithImageFile(ctx, c.files.Listing.Path(p.image.file), func(f raster.File) (err error) {
			p.typ, err = decoder.typeOf(f, p.image)
			return err
		})
		switch {
		case err == nil:
			p.header = decoder.picture.Header()
			c.probed = append(c.probed, p)
		case storage.IsMachineError(err):
			return c.errorIn(p.image, err)
		case unreadable == nil:
			unreadable = c.errorIn(p.image, err)
		}
	}
	if unreadable != nil && (!skip || len(c.probed) == 0) {
		return unreadable
	}
	return c.chooseType(c.probed, skip)
}

// evenlySpaced returns at most so many evenly spaced numbers below n.
func evenlySpaced(n, most int) []int {
	numbers := make([]int, min(n, most))
	for i := range numbers {
		numbers[i] = i * n / len(numbers)
	}
	return numbers
}

type probedImage struct {
	index  int // of its sample
	image  storedImage
	header raster.Header
	typ    tensor.Type // of the field's value
}

// chooseType gives the field the commonest dtype and channel count. Its height and width are known only if all images agree.
func (c *column) chooseType(found []probedImage, skip bool) error {
	type pixel struct {
		dtype    tensor.DType
		channels int
	}
	counts, most := map[pixel]int{}, 0
	for _, p := range found {
		kind := pixel{p.typ.DType, p.typ.Shape[2]}
		if counts[kind]++; counts[kind] > most {
			c.field.Type, most = p.typ, counts[kind]
		}
	}
	var odd error
	for _, p := range found {
		if err := c.checkPixels(p.typ); err != nil {
			odd = cmp.Or(odd, c.errorIn(p.image, err))
		} else if !p.typ.Shape.Equal(c.field.Type.Shape) {
			c.field.Type.Shape = tensor.Shape{tensor.Unknown, tensor.Unknown, p.typ.Shape[2]}
		}
	}
	if skip {
		return nil
	}
	return odd
}

// checkPixels refuses an image whose pixels are not of the column's kind. Its size may differ.
func (c *column) checkPixels(t tensor.Type) error {
	switch {
	case t.DType != c.field.Type.DType:
		return fmt.Errorf("it holds %v where the other images of field %q hold %v; convert it, or set on_error: skip", t.DType, c.field.Name, c.field.Type.DType)
	case t.Shape[2] != c.field.Type.Shape[2] && c.joinsPages:
		return fmt.Errorf("its pages give %d channels where the other images of field %q have %d; give all files the same pages, or set on_error: skip",
			t.Shape[2], c.field.Name, c.field.Type.Shape[2])
	case t.Shape[2] != c.field.Type.Shape[2]:
		return fmt.Errorf("its number of channels is %d where the other images of field %q have %d; write %s: {path: …, channels: %d}",
			t.Shape[2], c.field.Name, c.field.Type.Shape[2], c.field.Name, min(max(t.Shape[2], c.field.Type.Shape[2]), 3))
	}
	return nil
}
