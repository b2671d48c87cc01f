package model

import (
	"fmt"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/schema"
)

// padding is valid, same, or a size that is added on both sides.
type padding struct {
	Mode paddingMode
	Size schema.Size2D `min:"0" max:"65536"`
}

func (p *padding) Forms() []any { return []any{&p.Size, &p.Mode} }

type paddingMode string

var paddingModes = map[paddingMode]bool{"valid": true, "same": true}

func (paddingMode) Choices() []string { return choices(paddingModes) }

func (p *paddingMode) UnmarshalText(text []byte) error {
	return choose(p, text, "a padding", paddingModes)
}

func pair(s schema.Size2D) [2]int { return [2]int{s.H, s.W} }

// slide places a window on the images x, and gives the size of the result.
func slide(x node, size, stride, dilation schema.Size2D, p padding) (w program.Window, out [2]int, err error) {
	if err := needImages(x); err != nil {
		return w, out, err
	}
	w = program.Window{Size: pair(size), Stride: pair(stride), Dilation: pair(dilation), Pad: pair(p.Size)}
	for axis, in := range x.Shape[1:3] {
		span := (w.Size[axis]-1)*w.Dilation[axis] + 1
		if p.Mode == "same" {
			out[axis] = (in + w.Stride[axis] - 1) / w.Stride[axis]
			w.Pad[axis] = max((out[axis]-1)*w.Stride[axis]+span-in, 0) / 2
			continue
		}
		if in+2*w.Pad[axis] < span {
			return w, out, fmt.Errorf("its input is %d×%d, too small for a window of %d; use padding: same, or larger images",
				x.Shape[1], x.Shape[2], span)
		}
		out[axis] = (in+2*w.Pad[axis]-span)/w.Stride[axis] + 1
	}
	return w, out, nil
}
