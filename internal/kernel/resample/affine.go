package resample

import "math"

// Affine says where the pixels of a result come from: pixel (y, x) is the input's pixel nearest to row
// YY·y + YX·x + Y and column XY·y + XX·x + X.
type Affine struct{ YY, YX, Y, XY, XX, X float64 }

// Coordinates are stepped along a row as integers with this many bits after the point.
const fractionBits = 32

func fixed(v float64) int64 { return int64(math.Round(v * (1 << fractionBits))) }

// Move fills dst from src, which are images of the same size that do not overlap. The pixels that come from outside src
// are taken from blank, which is one row.
func (a Affine) Move(dst, src, blank []byte, width, pixelSize int) {
	rowSize := width * pixelSize
	height, stepY, stepX := len(src)/rowSize, fixed(a.YX), fixed(a.XX)
	for y := range height {
		row := dst[y*rowSize:][:rowSize]
		// Adding a half makes the shift below round to the nearest pixel.
		atY, atX := int64(y)*fixed(a.YY)+fixed(a.Y+0.5), int64(y)*fixed(a.XY)+fixed(a.X+0.5)
		place := func(x int) (int, int) {
			return int((atY + int64(x)*stepY) >> fractionBits), int((atX + int64(x)*stepX) >> fractionBits)
		}
		inside := func(x int) bool {
			sy, sx := place(x)
			return sy >= 0 && sy < height && sx >= 0 && sx < width
		}
		// A row is a straight line in the input, so the part of it that lies inside is in one piece.
		first, end := 0, width
		for first < end && !inside(first) {
			first++
		}
		for first < end && !inside(end-1) {
			end--
		}
		copy(row[:first*pixelSize], blank)
		copy(row[end*pixelSize:], blank)
		for x := first; x < end; {
			sy, sx := place(x)
			n := min(end-x, stepsWithin(atY+int64(x)*stepY, stepY), stepsWithin(atX+int64(x)*stepX, stepX-fixed(1)))
			copy(row[x*pixelSize:][:n*pixelSize], src[sy*rowSize+sx*pixelSize:])
			x += n
		}
	}
}

// stepsWithin counts the numbers at, at + step, at + 2·step and so on that have the same whole part. Under the small
// angles of an augmentation, that makes runs of several pixels, each of which is one copy.
func stepsWithin(at, step int64) int {
	const mask = 1<<fractionBits - 1
	if step == 0 {
		return math.MaxInt32
	}
	if step > 0 {
		at = ^at
	}
	return int(min((at&mask)/max(step, -step)+1, math.MaxInt32))
}
