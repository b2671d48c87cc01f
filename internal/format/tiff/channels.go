package tiff

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"

	"github.com/pipe/pipe/internal/format/raster"
)

// maxDescription is as much of a description as is searched. OME-XML gives its sizes near the start.
const maxDescription = 1 << 16

var (
	imageJChannels = regexp.MustCompile(`^ImageJ=(?s:.*)\nchannels=(\d{1,9})\b`)
	omePixels      = regexp.MustCompile(`<(?:\w+:)?Pixels\s[^>]*>`)
	omeAttribute   = regexp.MustCompile(`(\w+)="([^"]*)"`)
	tifffileAxes   = regexp.MustCompile(`^\{.*"axes": "CYX"`)
)

// ChannelGroups groups all of a file's pages into images, if its description says that they are the channels of images.
// It knows the descriptions of ImageJ, OME-TIFF and tifffile. For any other file it returns nil.
func ChannelGroups(f raster.File, pages []Page) [][]Page {
	c, err := openContainer(f)
	if err != nil || len(pages) < 2 {
		return nil
	}
	d, err := c.directory(pages[0].directory)
	if err != nil {
		return nil
	}
	description, _ := d.values(tagDescription, maxDescription)
	count, stride := 0, 1 // An image's channels are stride pages apart.
	if match := imageJChannels.FindSubmatch(description); match != nil {
		count, _ = strconv.Atoi(string(match[1]))
	} else if element := omePixels.Find(description); element != nil && bytes.Contains(description, []byte("OME")) {
		count, stride = omeChannels(element, max(d.int(tagSamples, 1), 1))
	} else if tifffileAxes.Match(description) {
		count = len(pages)
	}
	if count < 2 || count > len(pages) || stride > len(pages) || len(pages)%(count*stride) != 0 {
		return nil
	}
	var groups [][]Page
	for block := range slices.Chunk(pages, count*stride) {
		for first := range stride {
			group := make([]Page, count)
			for i := range group {
				group[i] = block[first+i*stride]
			}
			groups = append(groups, group)
		}
	}
	return groups
}

// omeChannels reads the Pixels element of OME-XML, whose DimensionOrder, such as XYZCT, lists the fastest axis first.
func omeChannels(element []byte, channelsInPage int) (count, stride int) {
	attributes := map[string]string{}
	for _, match := range omeAttribute.FindAllSubmatch(element, -1) {
		attributes[string(match[1])] = string(match[2])
	}
	size := func(axis rune) int {
		n, _ := strconv.Atoi(attributes["Size"+string(axis)])
		return min(max(n, 1), MaxPages)
	}
	stride = 1
	for _, axis := range attributes["DimensionOrder"] {
		switch axis {
		case 'C':
			return size(axis) / channelsInPage, stride
		case 'Z', 'T':
			stride = min(stride*size(axis), MaxPages)
		}
	}
	return 0, 1
}
