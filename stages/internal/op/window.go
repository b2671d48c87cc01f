package op

import (
	geometry "image"
	"slices"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// interval is a range of rows or columns.
type interval struct{ first, n int }

// window chooses the part of an image that a result is made from. It may reach outside the image.
type window func(m image, key random.Key) (ys, xs interval)

// planes is to the depth of a volume what a window is to its height and width.
type planes func(m image, key random.Key) interval

// of gives the chosen planes, or all if there is no choice to make.
func (p planes) of(m image, key random.Key) interval {
	if p == nil || !m.volume {
		return interval{0, m.depth}
	}
	return p(m, key)
}

// cropper is an Op that looks at nothing outside its window.
type cropper interface {
	window(m image, key random.Key) (ys, xs interval)
}

// Window gives a function that finds the only pixels of an input field that the chain looks at, from the image's type
// and the sample's key. It is nil unless the first op that uses the field crops it.
func (c Chain) Window(field int) func(tensor.Type, random.Key) geometry.Rectangle {
	i := slices.IndexFunc(c.steps, func(s step) bool { return slices.Contains(s.inputs, field) && s.op.traits()&perSample == 0 })
	if i < 0 {
		return nil
	}
	first, crops := c.steps[i].op.(cropper)
	if !crops || c.steps[i].in.Volume {
		return nil
	}
	return func(t tensor.Type, key random.Key) geometry.Rectangle {
		m, _ := imageOf(t) // The op's output has checked the number of axes.
		if !c.steps[i].acts(key) {
			return geometry.Rect(0, 0, m.width, m.height)
		}
		ys, xs := first.window(m, key.With(c.steps[i].randomIndex))
		return geometry.Rect(xs.first, ys.first, xs.first+xs.n, ys.first+ys.n).Intersect(geometry.Rect(0, 0, m.width, m.height))
	}
}
