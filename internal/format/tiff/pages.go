package tiff

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/pipe/pipe/internal/format/raster"
)

// MaxPages limits the images in one file.
const MaxPages = 1 << 22

var errTooManyPages = fmt.Errorf("the TIFF is over the limit of %d pages; split it", MaxPages)

// Page says where in its file an image is.
type Page struct {
	directory int
	shift     int // added to the offsets of the pixels, where pages share a directory
}

// Pages lists a file's images, without thumbnails and transparency masks.
func Pages(f raster.File) ([]Page, error) {
	c, err := openContainer(f)
	if err != nil {
		return nil, err
	}
	var pages []Page
	seen, bytesLeft := map[int]bool{}, int(f.Size())
	for offset := c.first; offset != 0; {
		d, err := c.directory(offset)
		if err != nil {
			return nil, fmt.Errorf("after %d pages: %w", len(pages), err)
		}
		switch bytesLeft -= c.variant.countSize + len(d.entries) + c.variant.offsetSize; {
		case seen[offset] || bytesLeft < 0:
			return nil, damaged("its directories loop or overlap")
		case len(seen) == MaxPages:
			return nil, errTooManyPages
		case !d.isAuxiliary():
			pages = append(pages, Page{directory: offset})
		}
		seen[offset], offset = true, d.next
	}
	switch len(pages) {
	case 0:
		return nil, errors.New("the TIFF has no page that is not a thumbnail; convert a camera's raw file first")
	case 1:
		return c.planes(pages[0])
	}
	return pages, nil
}

func (d *directory) isAuxiliary() bool {
	const reduced, transparencyMask, oldReduced = 1, 4, 2
	return d.int(tagSubfileType, 0)&(reduced|transparencyMask) != 0 || d.int(tagOldSubfileType, 0) == oldReduced
}

var imageJCount = regexp.MustCompile(`^ImageJ=(?s:.*)\nimages=(\d{1,9})\b`)

// planes lists the images that a file's only directory stands for. ImageJ describes just the first of
// a large stack, and stores the others straight after it.
func (c container) planes(first Page) ([]Page, error) {
	d, err := c.directory(first.directory)
	if err != nil {
		return nil, err
	}
	description, _ := d.values(tagDescription, 1024)
	if bytes.Contains(description, []byte(`"truncated": true`)) && !bytes.HasPrefix(description, []byte("ImageJ=")) {
		return nil, errors.New("the TIFF describes only the first of its pages; save it without tifffile's truncate")
	}
	match := imageJCount.FindSubmatch(description)
	if match == nil {
		return []Page{first}, nil
	}
	count, _ := strconv.Atoi(string(match[1]))
	l, err := readLayout(d)
	switch {
	case err != nil:
		return nil, err
	case count > MaxPages:
		return nil, errTooManyPages
	case count < 2 || l.compression != uncompressed || l.tiled: // Another program has saved one page, with the stack's description.
		return []Page{first}, nil
	}
	size := l.planes * l.chunkBytes(l.height)
	if !c.holds(d.int(tagStripOffsets, 0), count*size) {
		return nil, fmt.Errorf("ImageJ's description counts %d pages: %w", count, raster.ErrCutOff)
	}
	pages := make([]Page, count)
	for i := range pages {
		pages[i] = Page{first.directory, i * size}
	}
	return pages, nil
}
