package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// probes is how many headers of a field are read before the run.
const probes = 256

// imageColumn is one field's images.
type imageColumn struct {
	sample.Field
	listing
	options picture.Options
	images  []storedImage // one for each sample
}

type storedImage struct {
	file   int
	page   picture.Page
	number int // of the page, in its file
}

func newImageColumn(field string, options picture.Options, channels int) *imageColumn {
	// One channel of a palette image is its indices, as a mask needs, but a picture wants its brightness.
	options.Channels, options.PaletteAsGrey = channels, field == "image"
	return &imageColumn{Field: sample.Field{Name: field}, options: options}
}

// describe names an image for a message.
func (c *imageColumn) describe(image storedImage) string {
	if image.page == picture.Only {
		return c.path(image.file)
	}
	return fmt.Sprintf("%s, page %d", c.path(image.file), image.number)
}

// probe lists the images in the files, and finds their type. With skip, files that cannot be read are left for the run to count.
func (c *imageColumn) probe(skip bool) error {
	c.listPages()
	decoder := picture.NewDecoder(c.options)
	var found []probed
	var unreadable error
	for _, i := range spread(len(c.images)) {
		p := probed{storedImage: c.images[i]}
		err := withFile(c.path(p.file), func(f raster.File) (err error) {
			p.Type, err = decoder.Type(f, p.page)
			return err
		})
		if err == nil {
			found = append(found, p)
		} else if unreadable == nil {
			unreadable = fmt.Errorf("%s: %w", c.describe(p.storedImage), err)
		}
	}
	if unreadable != nil && (!skip || len(found) == 0) {
		return unreadable
	}
	return c.settleType(found, skip)
}

// spread gives up to `probes` numbers below n, evenly apart.
func spread(n int) []int {
	numbers := make([]int, min(n, probes))
	for i := range numbers {
		numbers[i] = i * n / len(numbers)
	}
	return numbers
}

// listPages opens every file only if one of a few is a stack. A stack that this misses is refused when it is read.
func (c *imageColumn) listPages() {
	pagesOf := func(file int) []picture.Page {
		var pages []picture.Page
		if withFile(c.path(file), func(f raster.File) (err error) { pages, err = picture.Pages(f); return err }) != nil {
			return []picture.Page{picture.Only} // Reading that gives the error again.
		}
		return pages
	}
	stacks := map[int][]picture.Page{}
	for _, file := range spread(len(c.files)) {
		if pages := pagesOf(file); len(pages) > 1 {
			stacks[file] = pages
		}
	}
	c.images = make([]storedImage, 0, len(c.files))
	for file := range c.files {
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

type probed struct {
	storedImage
	tensor.Type
}

// settleType takes the commonest kind of pixel, and the size if there is only one.
func (c *imageColumn) settleType(found []probed, skip bool) error {
	type pixel struct {
		dtype    tensor.DType
		channels int
	}
	counts, most := map[pixel]int{}, 0
	for _, p := range found {
		kind := pixel{p.DType, p.Shape[2]}
		if counts[kind]++; counts[kind] > most {
			c.Type, most = p.Type, counts[kind]
		}
	}
	var odd error
	for _, p := range found {
		if err := c.checkPixels(p.Type); err != nil {
			odd = cmp.Or(odd, fmt.Errorf("%s: %w", c.describe(p.storedImage), err))
		} else if !p.Shape.Equal(c.Type.Shape) {
			c.Type.Shape = tensor.Shape{tensor.Unknown, tensor.Unknown, p.Shape[2]}
		}
	}
	if skip {
		return nil
	}
	return odd
}

// checkPixels refuses an image whose pixels are not of the column's kind. Its size may differ.
func (c *imageColumn) checkPixels(t tensor.Type) error {
	switch {
	case t.DType != c.Type.DType:
		return fmt.Errorf("it holds %v where the other images of field %q hold %v; convert it, or set on_error: skip", t.DType, c.Name, c.Type.DType)
	case t.Shape[2] != c.Type.Shape[2]:
		return fmt.Errorf("its number of channels is %d where the other images of field %q have %d; write %s: {path: …, channels: %d}",
			t.Shape[2], c.Name, c.Type.Shape[2], c.Name, min(max(t.Shape[2], c.Type.Shape[2]), 3))
	}
	return nil
}

// withFile opens a file for as long as use takes. Its errors leave the path to the caller.
func withFile(path string, use func(raster.File) error) error {
	file, err := os.Open(path)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return use(io.NewSectionReader(file, 0, info.Size()))
}
