package predict

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// collector gathers a sample's output, some pixels at a time.
type collector struct {
	shape    tensor.Shape
	channels int
	// decides keeps only each pixel's class, in place of the last axis. That is a float32 too, so that a NaN stays one.
	decides bool
	values  tensor.Tensor // made on first use
}

func (c *collector) allocate() {
	if c.values.Data == nil && c.decides {
		c.values = tensor.New(tensor.Float32, c.shape[:len(c.shape)-1]...)
	} else if c.values.Data == nil {
		c.values = tensor.New(tensor.Float32, c.shape...)
	}
}

func (c *collector) put(pixel int, values []float32) {
	if c.allocate(); !c.decides {
		copy(c.values.Float32s()[pixel*c.channels:], values)
		return
	}
	logits := c.shape.Last()
	classes := c.values.Float32s()[pixel*c.channels/logits:]
	for i := range len(values) / logits {
		own := values[i*logits:][:logits]
		if largest := slices.Max(own); math.IsNaN(float64(largest)) {
			classes[i] = largest
		} else {
			classes[i] = float32(slices.Index(own, largest))
		}
	}
}

// nearestCanvas takes each pixel from the tile whose centre is nearest.
type nearestCanvas struct {
	tiling *tiling
	pixels *collector
}

func (c *nearestCanvas) result() tensor.Tensor { return c.pixels.values }

func (c *nearestCanvas) paint(tile int, output []float32) {
	planes, rows, columns := c.tiling[0], c.tiling[1], c.tiling[2]
	at := c.tiling.position(tile)
	front, back := planes.owned(at[0])
	top, bottom := rows.owned(at[1])
	left, right := columns.owned(at[2])
	for z := front; z < back; z++ {
		for y := top; y < bottom; y++ {
			from := ((z-at[0]*planes.stride)*rows.out+y-at[1]*rows.stride)*columns.out + left - at[2]*columns.stride
			c.pixels.put((z*rows.length+y)*columns.length+left, output[from*c.pixels.channels:][:(right-left)*c.pixels.channels])
		}
	}
}

// leastWeight keeps the corners of a tile from counting for nothing. It is MONAI's.
const leastWeight = 1e-3

// gaussianCanvas averages tiles, with weights that fall towards their edges. It holds the weights only for the planes of one
// layer of tiles, in a ring. So it does the sums, unless they are to become the result.
type gaussianCanvas struct {
	tiling *tiling
	head   *head
	pixels *collector

	bells         [3][]float32
	sums, weights []float32
}

func (c *gaussianCanvas) result() tensor.Tensor { return c.pixels.values }

func (c *gaussianCanvas) start() {
	for i, a := range c.tiling {
		for p := range a.out {
			sigmas := (float64(p) - float64(a.out-1)/2) / (float64(a.out) / 8)
			c.bells[i] = append(c.bells[i], float32(math.Exp(-sigmas*sigmas/2)))
		}
	}
	c.weights = make([]float32, min(c.tiling[0].out, c.tiling[0].length)*c.tiling[1].length*c.tiling[2].length)
	if c.pixels.allocate(); c.pixels.decides {
		c.sums = make([]float32, len(c.weights)*c.pixels.channels)
	} else {
		c.sums = c.pixels.values.Float32s()
	}
}

// row gives the sums and the weights of a row, from a column on.
func (c *gaussianCanvas) row(z, y, x int) (sums, weights []float32) {
	at, n, channels := (z*c.tiling[1].length+y)*c.tiling[2].length+x, c.tiling[2].length-x, c.pixels.channels
	return c.sums[at*channels%len(c.sums):][:n*channels], c.weights[at%len(c.weights):][:n]
}

func (c *gaussianCanvas) paint(tile int, output []float32) {
	if tile == 0 {
		c.start()
	}
	c.head.probabilities(output)
	planes, rows, columns, channels := c.tiling[0], c.tiling[1], c.tiling[2], c.pixels.channels
	at := c.tiling.position(tile)
	front, top, left := at[0]*planes.stride, at[1]*rows.stride, at[2]*columns.stride
	for z := range min(planes.out, planes.length-front) {
		for y := range min(rows.out, rows.length-top) {
			sums, weights := c.row(front+z, top+y, left)
			values := output[(z*rows.out+y)*columns.out*channels:]
			for x := range min(columns.out, len(weights)) {
				weight := max(c.bells[0][z]*c.bells[1][y]*c.bells[2][x], leastWeight)
				weights[x] += weight
				for i := x * channels; i < (x+1)*channels; i++ {
					sums[i] += weight * values[i]
				}
			}
		}
	}
	if tile == c.tiling.count()-1 {
		c.finish(front, planes.length)
		c.sums, c.weights = nil, nil
	} else if c.tiling.position(tile + 1)[0] != at[0] {
		c.finish(front, front+planes.stride)
	}
}

// finish hands on the planes that no later tile reaches, which frees their places in the ring.
func (c *gaussianCanvas) finish(from, to int) {
	for z := from; z < to; z++ {
		for y := range c.tiling[1].length {
			sums, weights := c.row(z, y, 0)
			for i := range sums {
				sums[i] /= weights[i/c.pixels.channels]
			}
			if c.head.Link.Logits(sums); c.pixels.decides {
				c.pixels.put((z*c.tiling[1].length+y)*c.tiling[2].length, sums)
				clear(sums)
			}
			clear(weights)
		}
	}
}
