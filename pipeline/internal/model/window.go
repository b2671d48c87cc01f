package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// padding is a mode, or a size that is added on both sides.
type padding[S extent] struct {
	Mode paddingMode[S]
	Size S `min:"0" max:"65536"`
}

func (p *padding[S]) Forms() []any { return []any{&p.Size, &p.Mode} }

// paddingMode is valid or same, or for a sequence causal.
type paddingMode[S extent] string

func (paddingMode[S]) modes() map[paddingMode[S]]bool {
	modes := map[paddingMode[S]]bool{"valid": true, "same": true}
	if _, sequence := any(new(S)).(*int); sequence {
		modes["causal"] = true
	}
	return modes
}

func (p paddingMode[S]) Choices() []string { return choices(p.modes()) }

func (p *paddingMode[S]) UnmarshalText(text []byte) error {
	return choose(p, text, "a padding", p.modes())
}

var errCausal = errors.New("only conv1d takes padding: causal; use valid or same")

// window is the options that place a window on an input.
type window[S extent] struct {
	size, stride, dilation S
	padding                padding[S]
}

// over gives the window for an input of the given lengths, before any mode of padding.
func (o window[S]) over(in tensor.Shape) (program.Window, error) {
	along := func(s S) []int { return lengths(s).Along(len(in)) }
	if along(o.padding.Size) == nil {
		return program.Window{}, fmt.Errorf("its padding is %s, but its input is %s; give one number, or one for each axis", dimensions(lengths(o.padding.Size)), dimensions(in))
	}
	return program.NewWindow(along(o.size), along(o.stride), along(o.dilation), along(o.padding.Size)), nil
}

// slide places the window on x, and gives the size of the result.
func (o window[S]) slide(b *builder, x node) (w program.Window, out []int, err error) {
	in, err := space[S](b, x)
	if err != nil {
		return w, nil, err
	}
	if w, err = o.over(in); err != nil {
		return w, nil, err
	}
	for i, length := range in {
		axis := len(w.Size) - len(in) + i
		span, windows := (w.Size[axis]-1)*w.Dilation[axis]+1, (length+w.Stride[axis]-1)/w.Stride[axis]
		switch {
		case o.padding.Mode == "same":
			w.Pad[axis] = max((windows-1)*w.Stride[axis]+span-length, 0) / 2
		case o.padding.Mode == "causal":
			w.Pad[axis] = span - 1
		case length+2*w.Pad[axis] < span:
			larger := []string{1: "longer sequences", 2: "larger images", 3: "larger volumes"}[len(in)]
			return w, nil, fmt.Errorf("its input is %s, too small for a window of %d; use padding: same, or %s", dimensions(in), span, larger)
		default:
			windows = (length+2*w.Pad[axis]-span)/w.Stride[axis] + 1
		}
		out = append(out, windows)
	}
	return w, out, nil
}

// padsUnevenly reports whether the window may be given more zeros at the end than at the start.
func (o window[S]) padsUnevenly() bool {
	return o.padding.Mode == "same" && slices.Max(lengths(o.stride)) > 1 && slices.Max(lengths(o.size)) > 1
}
