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
	field   sample.Field
	listing storage.Listing
	options picture.Options
	images  []storedImage // one for each sample
}

type storedImage struct {
	file   int
	page   picture.Page
	number int // the page's number in its file
}

func newColumn(field string, options picture.Options, channels int) *column {
	// With one channel, a mask needs the indices of a palette image, but a photo needs their brightness.
	options.Channels, options.PaletteAsGrey = channels, field == "image"
	return &column{field: sample.Field{Name: field}, options: options}
}

// describe names an image for a message.
func (c *column) describe(image storedImage) string {
	if image.page == picture.Only {
		return c.listing.Path(image.file)
	}
	return fmt.Sprintf("%s, page %d", c.listing.Path(image.file), image.number)
}

// probe lists the images in the files, and finds their type from some of the headers.
// With skip, a file that cannot be read is not an error here: the run counts it later.
func (c *column) probe(ctx context.Context, skip bool) error {
	c.listPages(ctx)
	decoder := picture.NewDecoder(c.options)
	var found []probedImage
	var unreadable error
	for _, i := range evenlySpaced(len(c.images)) {
		p := probedImage{image: c.images[i]}
		err := source.WithImageFile(ctx, c.listing.Path(p.image.file), func(f raster.File) (err error) {
			p.typ, err = decoder.Type(f, p.image.page)
			return err
		})
		if err == nil {
			found = append(found, p)
		} else if unreadable == nil {
			unreadable = fmt.Errorf("%s: %w", c.describe(p.image), err)
		}
	}
	if unreadable != nil && (!skip || len(found) == 0) {
		return unreadable
	}
	return c.chooseType(found, skip)
}

// evenlySpaced returns up to probeCount evenly spaced numbers below n.
func evenlySpaced(n int) []int {
	numbers := make([]int, min(n, probeCount))
	for i := range numbers {
		numbers[i] = i * n / len(numbers)
	}
	return numbers
}

// listPages makes a sample of each page of each file. Opening every file is slow, so it does that only if one of the
// probed files has several pages. A multi-page file that this misses is refused when it is read.
func (c *column) listPages(ctx context.Context) {
	pagesOf := func(file int) []picture.Page {
		var pages []picture.Page
		if source.WithImageFile(ctx, c.listing.Path(file), func(f raster.File) (err error) { pages, err = picture.Pages(f); return err }) != nil {
			return []picture.Page{picture.Only} // Reading the page reports the error.
		}
		return pages
	}
	stacks := map[int][]picture.Page{}
	for _, file := range evenlySpaced(len(c.listing.Files)) {
		if pages := pagesOf(file); len(pages) > 1 {
			stacks[file] = pages
		}
	}
	c.images = make([]storedImage, 0, len(c.listing.Files))
	for file := range c.listing.Files {
		pages := stacks[file]
		if len(stacks) == 0 {
			pages = []picture.Page{picture.Only}
		} else if pages == nil {
			pages = pagesOf(file)
		}
		for number, page := range pages {
			c.images = append(c.images, storedImage{file, page, number})
		}
	}
}

type probedImage struct {
	image storedImage
	typ   tensor.Type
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
			odd = cmp.Or(odd, fmt.Errorf("%s: %w", c.describe(p.image), err))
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
	case t.Shape[2] != c.field.Type.Shape[2]:
		return fmt.Errorf("its number of channels is %d where the other images of field %q have %d; write %s: {path: …, channels: %d}",
			t.Shape[2], c.field.Name, c.field.Type.Shape[2], c.field.Name, min(max(t.Shape[2], c.field.Type.Shape[2]), 3))
	}
	return nil
}
