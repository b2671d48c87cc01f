package vec

import "math"

// Windows is a row of pooling windows of one size, all inside an image or a volume whose last axis is channels.
// The pooled pixels are consecutive. The image's slice starts at the corner of the first window.
type Windows struct {
	Count, Channels        int
	Step                   int // elements from one window to the next
	Depth, Height, Width   int // pixels, at least 1
	PlaneStride, RowStride int // elements from one plane of a volume to the next, and from one row to the next
}

// A pool routine takes Windows field by field. Its factor is 1/area for a mean, and a threshold for the gradient
// of a maximum: a window whose largest value is at most the threshold gets no gradient.
type (
	poolFunc     func(y, x []float32, count, channels, step, depth, height, width, planeStride, rowStride int, factor float32)
	poolGradFunc func(dx, dy, x []float32, count, channels, step, depth, height, width, planeStride, rowStride int, factor float32, add bool)
)

func (w *Windows) pooled(y []float32) []float32 { return first(y, w.Count*w.Channels) }

func (w *Windows) image(x []float32) []float32 {
	return first(x, extent(w.Count, extent(w.Depth, extent(w.Height, w.Width*w.Channels, w.RowStride), w.PlaneStride), w.Step))
}

func (w *Windows) share() float32 { return 1 / float32(w.Depth*w.Height*w.Width) }

// Pool sets y to the mean or the largest value of each window of x.
func (k *Kernels) Pool(y, x []float32, w *Windows, average bool) {
	pool := k.maxPool
	if average {
		pool = k.avgPool
	}
	pool(w.pooled(y), w.image(x), w.Count, w.Channels, w.Step, w.Depth, w.Height, w.Width, w.PlaneStride, w.RowStride, w.share())
}

// MaxPoolGrad gives dy to the first largest value of each window, and 0 to the others, as program.MaxPoolGrad does.
// With reluGrad, a window whose largest value is not above 0 gets no gradient. With add, it adds to dx.
func (k *Kernels) MaxPoolGrad(dx, dy, x []float32, w *Windows, reluGrad, add bool) {
	var floor float32
	if !reluGrad {
		floor = float32(math.NaN()) // nothing is at most this
	}
	k.maxPoolGrad(w.image(dx), w.pooled(dy), w.image(x), w.Count, w.Channels, w.Step, w.Depth, w.Height, w.Width, w.PlaneStride, w.RowStride, floor, add)
}

// AvgPoolGrad divides dy evenly over each window. With add, it adds to dx.
func (k *Kernels) AvgPoolGrad(dx, dy []float32, w *Windows, add bool) {
	k.avgPoolGrad(w.image(dx), w.pooled(dy), nil, w.Count, w.Channels, w.Step, w.Depth, w.Height, w.Width, w.PlaneStride, w.RowStride, w.share(), add)
}

func maxPoolGo(y, x []float32, count, channels, step, depth, height, width, planeStride, rowStride int, _ float32) {
	fillGo(y, negativeInfinity)
	eachTap(count, channels, step, depth, height, width, planeStride, rowStride, func(out, in int) {
		for c, v := range x[in:][:channels] {
			y[out+c] = max(y[out+c], v)
		}
	})
}

func avgPoolGo(y, x []float32, count, channels, step, depth, height, width, planeStride, rowStride int, share float32) {
	clear(y)
	eachTap(count, channels, step, depth, height, width, planeStride, rowStride, func(out, in int) {
		for c, v := range x[in:][:channels] {
			y[out+c] += v * share
		}
	})
}

func avgPoolGradGo(dx, dy, _ []float32, count, channels, step, depth, height, width, planeStride, rowStride int, share float32, add bool) {
	eachTap(count, channels, step, depth, height, width, planeStride, rowStride, func(out, in int) {
		for c, v := range dy[out:][:channels] {
			dx[in+c] = zeroUnless(add, dx[in+c]) + v*share
		}
	})
}

func maxPoolGradGo(dx, dy, x []float32, count, channels, step, depth, height, width, planeStride, rowStride int, floor float32, add bool) {
	if !add {
		eachTap(count, channels, step, depth, height, width, planeStride, rowStride, func(_, in int) { clear(dx[in:][:channels]) })
	}
	for window := range count {
		for c := range channels {
			corner := window*step + c
			largest, at := negativeInfinity, corner
			for row := range depth * height {
				for column := range width {
					if in := corner + row/height*planeStride + row%height*rowStride + column*channels; x[in] > largest {
						largest, at = x[in], in
					}
				}
			}
			dx[at] += zeroUnless(!(largest <= floor), dy[window*channels+c])
		}
	}
}

// eachTap visits each pixel of each window, as positions among the pooled pixels and in the image.
func eachTap(count, channels, step, depth, height, width, planeStride, rowStride int, visit func(out, in int)) {
	for window := range count {
		for row := range depth * height {
			for column := range width {
				visit(window*channels, window*step+row/height*planeStride+row%height*rowStride+column*channels)
			}
		}
	}
}
