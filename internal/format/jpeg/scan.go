package jpeg

import (
	"encoding/binary"
	"image"
)

const (
	blockSide     = 8
	maxMCUBlocks  = 10
	maxComponents = 4
)

// scan describes the coding of a baseline JPEG: one pass, with Huffman codes. Its blocks are grouped into minimum coded
// units (MCUs), which run row by row. A block's DC coefficient is coded as the difference from the previous block of
// the same component.
type scan struct {
	tables   [2][4]huffmanTable // DC and AC
	defined  [2][4]bool
	blocks   []block     // the blocks of one MCU
	mcuSize  image.Point // in pixels
	interval int         // MCUs between restarts, or 0

	frame, restart []byte // those segments, within the header
}

type block struct {
	component int
	dc, ac    *huffmanTable
}

// read takes in the segments of a header that ReadHeader has accepted, and reports whether they describe such a scan.
func (s *scan) read(header []byte) bool {
	s.defined, s.blocks, s.interval, s.frame, s.restart = [2][4]bool{}, s.blocks[:0], 0, nil, nil
	for {
		marker, body, rest, err := nextSegment(header)
		switch header = rest; {
		case err != nil || marker == defineHuffmanTables && !s.readTables(body):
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

// readComponents matches the scan's components with the frame's. In the scan, a component is an identifier and the
// numbers of its tables. In the frame, it is an identifier, its blocks across and down an MCU, and a quantization table.
func (s *scan) readComponents(body []byte) bool {
	count, components := int(s.frame[5]), s.frame[6:]
	if len(components) != 3*count || len(body) != 2*count+4 || int(body[0]) != count {
		return false
	}
	s.mcuSize = image.Point{}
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
		s.mcuSize = image.Pt(max(s.mcuSize.X, across*blockSide), max(s.mcuSize.Y, down*blockSide))
	}
	return len(s.blocks) <= maxMCUBlocks
}

// mcusFor returns the MCUs that the pixels of a window depend on, in an image of the given size.
func (s *scan) mcusFor(window image.Rectangle, size image.Point) image.Rectangle {
	// Chroma is blended from a neighbour, except in an image that is only a few pixels wide.
	window = window.Inset(-1)
	window.Min.X = min(window.Min.X, size.X-2*blockSide)
	window = window.Intersect(image.Rectangle{Max: size})
	return image.Rect(window.Min.X/s.mcuSize.X, window.Min.Y/s.mcuSize.Y, (window.Max.X+s.mcuSize.X-1)/s.mcuSize.X, (window.Max.Y+s.mcuSize.Y-1)/s.mcuSize.Y)
}
