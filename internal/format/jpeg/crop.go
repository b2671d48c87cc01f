package jpeg

import (
	"encoding/binary"
	"image"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
)

// Cropper decodes only part of an image, to the very pixels that the whole would have there. It finds where each block's
// bits lie, which is several times faster than decoding them, and copies those that are wanted into a smaller JPEG.
// It keeps its memory for the next image. The zero value is ready.
type Cropper struct {
	scan   scan
	coded  []byte // the whole image's bits
	ends   []int  // in coded, of the bytes before each restart and before the end
	kept   bitWriter
	file   []byte
	pixels raster.Buffer
}

// Decode is as d's, but may leave dst as it was outside the window. Whatever the window, it refuses the same
// files: it walks through every block, and leaves a file that is irregular in any way to d, whole.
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
	units := s.unitsFor(window, whole.Max)
	part = image.Rect(units.Min.X*s.unit.X, units.Min.Y*s.unit.Y, units.Max.X*s.unit.X, units.Max.Y*s.unit.Y).Intersect(whole)
	if !worthCropping(part, whole) || !c.readCoded(data[h.size:]) || !c.keep(units, s.unitsFor(whole, whole.Max).Max) {
		return part, false
	}
	binary.BigEndian.PutUint16(s.frame[1:], uint16(part.Dy()))
	binary.BigEndian.PutUint16(s.frame[3:], uint16(part.Dx()))
	clear(s.restart)
	c.file = append(stuff(c.file, c.kept.finish()), 0xff, endOfImage)
	return part, true
}

// worthCropping allows for the walk, which costs up to a quarter of decoding everything.
func worthCropping(part, whole image.Rectangle) bool {
	return 4*part.Dx()*part.Dy() < 3*whole.Dx()*whole.Dy()
}

// readCoded reports whether the data is one scan with its restarts in order, and then the image's end.
func (c *Cropper) readCoded(data []byte) bool {
	const longestUnit = (maxUnitBlocks + 1) * maxBlockBytes // A damaged unit may be read this far beyond the end
	c.coded, c.ends = c.coded[:0], c.ends[:0]
	for {
		var marker byte
		c.coded, marker, data = unstuff(c.coded, data)
		if c.ends = append(c.ends, len(c.coded)); marker != firstRestart+byte(len(c.ends)-1)%8 {
			c.coded = append(c.coded, make([]byte, longestUnit)...)
			return marker == endOfImage
		}
	}
}

// keep walks through a grid of units, and copies the wanted ones to c.kept. It reports whether all the bits were in order.
func (c *Cropper) keep(wanted image.Rectangle, grid image.Point) bool {
	c.kept = bitWriter{data: c.kept.data[:0]}
	w := walker{coded: c.coded, blocks: c.scan.blocks, out: &c.kept}
	units, interval := grid.X*grid.Y, c.scan.interval
	if interval == 0 {
		interval = units
	}
	if len(c.ends) != (units+interval-1)/interval {
		return false
	}
	var at image.Point
	for i, end := range c.ends {
		for n := range min(interval, units-i*interval) {
			if !w.unit(at.In(wanted), n == 0 || at.X == wanted.Min.X) || w.at > 8*end {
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

// walker goes from unit to unit.
type walker struct {
	coded  []byte
	blocks []block
	at     int // bits
	dc     [maxComponents]int

	out   *bitWriter
	outDC [maxComponents]int
}

// unit passes one unit, and writes it out if it is kept. At a seam, the unit before it in the output is not the one
// that its DC differences were taken from, so those are coded anew.
func (w *walker) unit(kept, seam bool) bool {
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

// restart moves on to a byte, and reports whether only padding lay before it.
func (w *walker) restart(end int) bool {
	padding := 8*end - w.at
	w.at, w.dc = 8*end, [maxComponents]int{}
	return padding < 8
}
