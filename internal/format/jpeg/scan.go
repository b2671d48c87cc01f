package jpeg

import (
	"encoding/binary"
	"image"
)

const (
	blockSide     = 8
	maxUnitBlocks = 10
	maxComponents = 4
)

// scan is how an image's blocks are coded, if they come in one pass with Huffman codes. They are grouped in units,
// which run row by row. Each block's DC coefficient is coded as its difference from the last of its component.
type scan struct {
	tables   [2][4]table // DC and AC
	defined  [2][4]bool
	blocks   []block     // of a unit
	unit     image.Point // its size in pixels
	interval int         // units between restarts, or 0

	frame, restart []byte // those segments, within the header
}

type block struct {
	component int
	dc, ac    *table
}

// read takes in the segments of a header that ReadHeader has passed, and reports whether they describe such a scan.
func (s *scan) read(header []byte) bool {
	s.defined, s.blocks, s.interval, s.frame, s.restart = [2][4]bool{}, s.blocks[:0], 0, nil, nil
	for {
		marker, body, rest, err := nextSegment(header)
		switch header = rest; {
		case err != nil || marker == huffmanTable && !s.readTables(body):
			return false
		case marker == firstFrame || marker == extendedFrame:
			s.frame = body
		case marker == restartInterval:
			if len(body) != 2 || s.restart != nil {
				return false
			}
			s.restart, s.interval = body, int(binary.BigEndian.Uint16(body))
		case marker == startOfScan:
			return s.frame != nil && s.readComponents(body)
		}
	}
}

func (s *scan) readTables(body []byte) bool {
	for len(body) > maxCodeBits {
		class, number, end := body[0]>>4, body[0]&15, 1+maxCodeBits
		for _, count := range body[1:end] {
			end += int(count)
		}
		if class > 1 || number > 3 || end > len(body) || s.defined[class][number] {
			return false
		}
		if !s.tables[class][number].define(body[1:end], class == 1) {
			return false
		}
		s.defined[class][number], body = true, body[end:]
	}
	return len(body) == 0
}

// readComponents lines up the scan's components, each an identifier and its tables' numbers, with the frame's,
// each an identifier, its blocks across and down a unit, and a quantization table.
func (s *scan) readComponents(body []byte) bool {
	count, components := int(s.frame[5]), s.frame[6:]
	if len(components) != 3*count || len(body) != 2*count+4 || int(body[0]) != count {
		return false
	}
	s.unit = image.Point{}
	for c := range count {
		across, down := int(components[3*c+1]>>4), int(components[3*c+1]&15)
		if count == 1 {
			across, down = 1, 1
		}
		dc, ac := body[2+2*c]>>4, body[2+2*c]&15
		if body[1+2*c] != components[3*c] || across*down == 0 || max(dc, ac) > 3 || !s.defined[0][dc] || !s.defined[1][ac] {
			return false
		}
		for range across * down {
			s.blocks = append(s.blocks, block{c, &s.tables[0][dc], &s.tables[1][ac]})
		}
		s.unit = image.Pt(max(s.unit.X, across*blockSide), max(s.unit.Y, down*blockSide))
	}
	return len(s.blocks) <= maxUnitBlocks
}

// unitsFor gives the units that the pixels of a window depend on, in an image of the given size.
func (s *scan) unitsFor(window image.Rectangle, size image.Point) image.Rectangle {
	// Chroma is blended from a neighbour, except in an image that is only a few pixels wide.
	window = window.Inset(-1)
	window.Min.X = min(window.Min.X, size.X-2*blockSide)
	window = window.Intersect(image.Rectangle{Max: size})
	return image.Rect(window.Min.X/s.unit.X, window.Min.Y/s.unit.Y, (window.Max.X+s.unit.X-1)/s.unit.X, (window.Max.Y+s.unit.Y-1)/s.unit.Y)
}
