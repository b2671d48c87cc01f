package images

import (
	"context"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/stages/internal/source"
)

// listPages lists the images in each file. Opening every file is slow, so it does that only if one of the probed files
// has several pages. A multi-page file that this misses is refused when it is read.
func (c *column) listPages(ctx context.Context) (err error) {
	stacks, probed := map[int][]storedImage{}, evenlySpaced(len(c.files.Listing.Files), probeCount)
	c.warm(ctx, probed)
	for _, file := range probed {
		if stacks[file], err = c.imagesOfStack(ctx, file); err != nil {
			return err
		} else if stacks[file] == nil {
			delete(stacks, file)
		}
	}
	c.hasStacks, c.images = len(stacks) > 0, make([]storedImage, 0, len(c.files.Listing.Files))
	if c.hasStacks {
		c.warm(ctx, evenlySpaced(len(c.files.Listing.Files), len(c.files.Listing.Files)))
	}
	for file := range c.files.Listing.Files {
		images := stacks[file]
		if c.hasStacks && images == nil {
			if images, err = c.imagesOfStack(ctx, file); err != nil {
				return err
			}
		}
		if c.images = append(c.images, images...); images == nil {
			c.images = append(c.images, storedImage{file: file, page: picture.Only, whole: true})
		}
	}
	return nil
}

// imagesOfStack lists the images in a file of several pages. It returns nil for any other, even one that is damaged:
// reading it reports that.
func (c *column) imagesOfStack(ctx context.Context, file int) (images []storedImage, _ error) {
	var pages []picture.Page
	var groups [][]picture.Page
	err := source.WithImageFile(ctx, c.files.Listing.Path(file), func(f raster.File) (err error) {
		if pages, err = picture.Pages(f); err == nil {
			groups = picture.ChannelGroups(f, pages)
		}
		return err
	})
	switch {
	case storage.IsMachineError(err):
		return nil, c.errorIn(storedImage{file: file, whole: true}, err)
	case len(pages) < 2:
		return nil, nil
	case c.joinsPages:
		if groups == nil {
			groups = [][]picture.Page{pages}
		}
		for number, group := range groups {
			images = append(images, storedImage{file: file, page: group[0], channels: group, number: number, whole: len(groups) == 1})
		}
		return images, nil
	case groups != nil && c.splitChannels == "":
		c.splitChannels = c.files.Listing.Path(file)
	}
	for number, page := range pages {
		images = append(images, storedImage{file: file, page: page, number: number})
	}
	return images, nil
}
