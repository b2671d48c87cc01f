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
	pixels := c.pixels.Make(h.Type)
	if err := d.Decode(pixels, c.file, h); err != nil {
		return err
	}
	for y := range part.Dy() {
		copy(dst.Row(part.Min.Y + y).Data[part.Min.X*h.Shape[2]:], pixels.Row(y).Data)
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
	var at image.Point
	for i, end := range c.ends {
		for n := range min(interval, mcus-i*interval) {
			if !w.skipMCU(at.In(wanted), n == 0 || at.X == wanted.Min.X) || w.at > 8*end {
				return false
			}
			if at.X++; at.X == grid.X {
				at = image.Pt(0, at.Y+1)
			}
		}
		if !w.restart(end) {
			return false
		}
	}
	return true
}

// mcuWalker steps through the coded bits one MCU at a time.
type mcuWalker struct {
	coded  []byte
	blocks []block
	at     int // bits
	dc     [maxComponents]int

	out   *bitWriter
	outDC [maxComponents]int
}

// skipMCU steps over one MCU, and writes it out if it is kept. At a seam, the previous MCU of the output is not the
// previous MCU of the input, so the DC differences are coded again.
func (w *mcuWalker) skipMCU(kept, seam bool) bool {
	start := w.at
	for _, b := range w.blocks {
		word := peek(w.coded, w.at)
		dc := b.dc.decode(word)
		w.dc[b.component] += dc.difference(word)
		rest := w.at + int(dc.length+dc.value)
		if w.at = b.ac.skipAC(w.coded, rest, word<<((dc.length+dc.value)&63)); w.at < 0 || dc.length == 0 {
			return false
		}
		if kept && seam {
			if !b.dc.writeDC(w.out, w.dc[b.component]-w.outDC[b.component]) {
				return false
			}
			w.out.copy(w.coded, rest, w.at)
			w.outDC[b.component] = w.dc[b.component]
		}
	}
	if kept && !seam {
		w.out.copy(w.coded, start, w.at)
		w.outDC = w.dc
	}
	return true
}

// restart moves to the byte at end, and reports whether only padding lay before it.
func (w *mcuWalker) restart(end int) bool {
	padding := 8*end - w.at
	w.at, w.dc = 8*end, [maxComponents]int{}
	return padding < 8
}
