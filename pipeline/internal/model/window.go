package model

import (
	"fmt"
	"iter"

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

func pair(s schema.Size2D) []int { return []int{s.H, s.W} }

// slide places a window on the images x, and gives the size of the result.
func slide(x node, size, stride, dilation schema.Size2D, p padding) (w program.Window, out []int, err error) {
	if err := needImages(x); err != nil {
		return w, nil, err
	}
	w = program.NewWindow(pair(size), pair(stride), pair(dilation), pair(p.Size))
	for axis, in := range spatial(x) {
		span := (w.Size[axis]-1)*w.Dilation[axis] + 1
		if p.Mode == "same" {
			windows := (in + w.Stride[axis] - 1) / w.Stride[axis]
			out, w.Pad[axis] = append(out, windows), max((windows-1)*w.Stride[axis]+span-in, 0)/2
			continue
		}
		if in+2*w.Pad[axis] < span {
			return w, nil, fmt.Errorf("its input is %d×%d, too small for a window of %d; use padding: same, or larger images",
				x.Shape[1], x.Shape[2], span)
		}
		out = append(out, (in+2*w.Pad[axis]-span)/w.Stride[axis]+1)
	}
	return w, out, nil
}

// spatial yields the axes of x between the batch and the channels, by their number in a window, with their lengths.
func spatial(x node) iter.Seq2[int, int] {
	return func(yield func(axis, length int) bool) {
		lengths := x.Shape[1 : len(x.Shape)-1]
		for i, length := range lengths {
			if !yield(program.Width+1-len(lengths)+i, length) {
				return
			}
		}
	}
}
