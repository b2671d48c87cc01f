package resample

import "github.com/pipe/pipe/internal/kernel/isa"

// pickLanes is the number of bytes that one shuffle instruction can choose from.
const pickLanes = 16

// Pick copies chosen pixels of any type from one row to another.
type Pick struct {
	pixels    []int32
	pixelSize int
	inputs    int
	bytes     []int32 // the input of each output byte
	low       []uint8 // the same, modulo 256
	blocks    []block
	covered   int // whole pixels
}

// Plan prepares to copy the listed pixels, each of pixelSize bytes, from rows of width pixels.
// It keeps the list until the next Plan.
func (p *Pick) Plan(level isa.Level, pixels []int32, width, pixelSize int) {
	p.pixels, p.pixelSize, p.inputs = pixels, pixelSize, width*pixelSize
	p.bytes, p.low, p.blocks, p.covered = p.bytes[:0], p.low[:0], p.blocks[:0], 0
	if level == isa.Portable || pixelSize > pickLanes {
		return
	}
	size := int32(pixelSize)
	for _, pixel := range pixels {
		for i := pixel * size; i < (pixel+1)*size; i++ {
			p.bytes, p.low = append(p.bytes, i), append(p.low, uint8(i))
		}
	}
	p.blocks, p.covered = split(p.blocks, p.bytes, p.bytes, pickLanes, p.inputs)
	p.covered /= pixelSize
}

// Row fills dst from src. They must not overlap.
func (p *Pick) Row(dst, src []byte) {
	size := p.pixelSize
	dst, src = dst[:len(p.pixels)*size], src[:p.inputs]
	if len(p.blocks) > 0 {
		p.runBlocks(dst, src)
	}
	dst = dst[p.covered*size:]
	for i, pixel := range p.pixels[p.covered:] {
		CopyPixel(dst[i*size:], src[int(pixel)*size:], size)
	}
}

// CopyPixel copies size bytes, without the cost of a call for the commonest sizes.
func CopyPixel(dst, src []byte, size int) {
	switch size {
	case 1:
		dst[0] = src[0]
	case 4:
		*(*[4]byte)(dst) = [4]byte(src)
	default:
		copy(dst[:size], src)
	}
}
