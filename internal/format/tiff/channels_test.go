package tiff

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
)

func TestDescriptionGroupsPagesIntoChannels(t *testing.T) {
	const ome = `<OME><Image><Pixels ID="Pixels:0" DimensionOrder="%s" PhysicalSizeZ="9" SizeC="%d" SizeZ="%d" SizeT="1">`
	for description, want := range map[string]string{
		"ImageJ=1.5\nimages=6\nchannels=2\nslices=3": "[[0 1] [2 3] [4 5]]",
		"ImageJ=1.5\nimages=6\nslices=6":             "[]",
		"ImageJ=1.5\nimages=6\nchannels=4":           "[]",
		fmt.Sprintf(ome, "XYCZT", 3, 2):              "[[0 1 2] [3 4 5]]",
		fmt.Sprintf(ome, "XYZCT", 3, 2):              "[[0 2 4] [1 3 5]]",
		fmt.Sprintf(ome, "XYZCT", 1, 6):              "[]",
		`{"shape": [6, 1, 1], "axes": "CYX"}`:        "[[0 1 2 3 4 5]]",
	} {
		file := bytes.NewReader(plain.file(slices.Repeat([]testPage{grey(1, 1, 8, tags{tagDescription: []byte(description)}, []byte{0})}, 6)...))
		pages, err := Pages(file)
		var got [][]int
		for _, group := range ChannelGroups(file, pages) {
			var numbers []int
			for _, page := range group {
				numbers = append(numbers, slices.Index(pages, page))
			}
			got = append(got, numbers)
		}
		if err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q: got %v, %v; want %s", description, got, err, want)
		}
	}
}
