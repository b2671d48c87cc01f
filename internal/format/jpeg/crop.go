package jpeg

import (
	"encoding/binary"
	"image"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
)

// Cropper decodes only part of an image, to exactly the pixels that a full decode gives there. It finds where each block's
// bits lie, which is several times faster than decoding them, and copies those that are wanted into a smaller JPEG.
// It keeps its memory for the next image. The zero value is ready.
type Cropper struct {
	scan   scan
	coded  []byte // the whole image's bits
	ends   []int  // the offset in coded at which each restart interval ends
	kept   bitWriter
	file   []byte
	pixels raster.Buffer
}

// Decode is like d.Decode, but may leave dst unchanged outside the window. It refuses the same files whatever the
// window is, because it walks through every block, and hands any irregular file to d to decode in full.
func (c *Cropper) Decode(d Decoder, dst tensor.Tensor, data []byte, h Header, window image.Rectangle) error {
	part, ok := c.crop(data, h, window)
	if !ok {
		return d.Decode(dst, data, h)
	}
	h.Shape = tensor.Shape{part.Dy(), part.Dx(), h.Shape[2]}
	pitch := dst.Shape[1] * dst.Shape[2]
	corner := dst.Data[part.Min.Y*pitch+part.Min.X*dst.Shape[2]:]
	if d.turbo != nil && h.components <= 3 && d.turbo.Decode(corner, h.Shape, pitch, c.file) {
		return nil
	}
	pixels := c.pixels.Make(h.Type)
	if err := d.Decode(pixels, c.file, h); err != nil {
		return err
	}
	for y := range part.Dy() {
		copy(corner[y*pitch:], pixels.Row(y).Data)
	}
	return nil
}

// crop makes c.file, a JPEG of a part of the image that holds the window, if it can and that is worth it.
func (c *Cropper) crop(data []byte, h Header, window image.Rectangle) (part image.Rectangle, ok bool) {
	whole, s := image.Rect(0, 0, h.Shape[1], h.Shape[0]), &c.scan
	if window = window.Intersect(whole); window.Empty() || !worthCropping(window, whole) {
		return part, false
	}
	if c.file = append(c.file[:0], data[:h.size]...); !s.read(c.file) {
		return part, false
	}
	mcus := s.mcusFor(window, whole.Max)
	part = image.Rect(mcus.Min.X*s.mcuSize.X, mcus.Min.Y*s.mcuSize.Y, mcus.Max.X*s.mcuSize.X, mcus.Max.Y*s.mcuSize.Y).Intersect(whole)
	if !worthCropping(part, whole) || !c.readCoded(data[h.size:]) || !c.copyMCUs(mcus, s.mcusFor(whole, whole.Max).Max) {
		return part, false
	}
	binary.BigEndian.PutUint16(s.frame[1:], uint16(part.Dy()))
	binary.BigEndian.PutUint16(s.frame[3:], uint16(part.Dx()))
	clear(s.restart)
	c.file = append(stuff(c.file, c.kept.finish()), 0xff, endOfImage)
	return part, true
}

// worthCropping allows for walking through the blocks, which costs up to a quarter of decoding everything.
func worthCropping(part, whole image.Rectangle) bool {
	return 4*part.Dx()*part.Dy() < 3*whole.Dx()*whole.Dy()
}

// readCoded reports whether the data is one scan with its restarts in order, and then the image's end.
func (c *Cropper) readCoded(data []byte) bool {
	const longestMCU = (maxMCUBlocks + 1) * maxBlockBytes // A damaged MCU may be read this far beyond the end.
	c.coded, c.ends = c.coded[:0], c.ends[:0]
	for {
		var marker byte
		c.coded, marker, data = unstuff(c.coded, data)
		if c.ends = append(c.ends, len(c.coded)); marker != firstRestart+byte(len(c.ends)-1)%8 {
			c.coded = append(c.coded, make([]byte, longestMCU)...)
			return marker == endOfImage
		}
	}
}

// copyMCUs walks through a grid of MCUs, and copies the wanted ones to c.kept. It reports whether all the bits were in order.
func (c *Cropper) copyMCUs(wanted image.Rectangle, grid image.Point) bool {
	c.kept = bitWriter{data: c.kept.data[:0]}
	w := mcuWalker{coded: c.coded, blocks: c.scan.blocks, out: &c.kept}
	mcus, interval := grid.X*grid.Y, c.scan.interval
	if interval == 0 {
		interval = mcus
	}
	if len(c.ends) != (mcus+interval-1)/interval {
		return false
	}
	for i, end := range c.ends {
		w.end = 8 * end
		for first, last := i*interval, min((i+1)*interval, mcus); first < last; {
			n, kept := nextRun(image.Pt(first%grid.X, first/grid.X), wanted, grid.X)
			if n = min(n, last-first); kept && !w.copy(n) || !kept && !w.skip(n) {
				return false
			}
			first += n
		}
		if !w.restart() {
			return false
		}
	}
	return true
}

// nextRun counts the MCUs from one on, within its row, that are all wanted or all not.
func nextRun(at image.Point, wanted image.Rectangle, columns int) (n int, kept bool) {
	switch {
	case at.In(wanted):
		return wanted.Max.X - at.X, true
	case at.X < wanted.Min.X:
		return wanted.Min.X - at.X, false
	}
	return columns - at.X, false
}

// mcuWalker steps through the coded bits.
type mcuWalker struct {
	coded   []byte
	blocks  []block
	at, end int // bits; the end is that of the restart interval
	dc      [maxComponents]int

	out   *bitWriter
	outDC [maxComponents]int
}

// skip steps over n MCUs.
func (w *mcuWalker) skip(n int) bool {
	for range n {
		if w.at = skipBlocks(w.coded, w.at, w.blocks, &w.dc); w.at < 0 || w.at > w.end {
			return false
		}
	}
	return true
}

// copy steps over n MCUs, and writes them out. The previous MCU of the output is not the previous MCU of the input,
// so the first one's DC differences are coded again.
func (w *mcuWalker) copy(n int) bool {
	for i, b := range w.blocks {
		dc := b.dc.decode(peek(w.coded, w.at))
		rest := w.at + int(dc.length+dc.value)
		w.at = skipBlocks(w.coded, w.at, w.blocks[i:i+1], &w.dc)
		if w.at < 0 || !b.dc.writeDC(w.out, w.dc[b.component]-w.outDC[b.component]) {
			return false
		}
		w.out.copy(w.coded, rest, w.at)
		w.outDC[b.component] = w.dc[b.component]
	}
	start := w.at
	if start > w.end || !w.skip(n-1) {
		return false
	}
	w.out.copy(w.coded, start, w.at)
	w.outDC = w.dc
	return true
}

// restart moves to the end of the interval, and reports whether only padding lay before it.
func (w *mcuWalker) restart() bool {
	padding := w.end - w.at
	w.at, w.dc = w.end, [maxComponents]int{}
	return padding < 8
}
