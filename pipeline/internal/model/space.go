package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
)

// extent is how a layer's options give a length along each axis of space. It makes the layer one for sequences, for
// images or for volumes. With schema.Size, as in a unet, the layer has as many axes as its input.
type extent interface {
	int | schema.Size2D | size3D | schema.Size
}

// size3D is [depth, height, width], or one number for all.
type size3D struct {
	All  int
	Each [3]int
}

func (s *size3D) Forms() []any { return []any{&s.All, &s.Each} }

// lengths gives the numbers of an extent, of which one may stand for all.
func lengths[S extent](s S) schema.Size {
	switch s := any(s).(type) {
	case int:
		return schema.Size{s}
	case schema.Size2D:
		return schema.Size{s.H, s.W}
	case size3D:
		return schema.Size{s.All + s.Each[0], s.All + s.Each[1], s.All + s.Each[2]}
	}
	if size := any(s).(schema.Size); size != nil {
		return size
	}
	return schema.Size{0}
}

// everyAxis is the extent that has the same length along every axis.
func everyAxis[S extent](n int) (s S) {
	switch s := any(&s).(type) {
	case *int:
		*s = n
	case *schema.Size2D:
		*s = schema.Size2D{H: n, W: n}
	case *size3D:
		s.All = n
	case *schema.Size:
		*s = schema.Size{n}
	}
	return s
}

var layouts = []string{1: "[length, channels]", 2: "[height, width, channels]", 3: "[depth, height, width, channels]"}

// space checks that x has the axes of space that an extent is for, and gives their lengths.
func space[S extent](b *builder, x node) (tensor.Shape, error) {
	var s S
	axes, got := len(lengths(s)), len(x.Shape)-2
	known := got >= 1 && got <= 3
	switch _, follows := any(s).(schema.Size); {
	case follows && !known:
		return nil, fmt.Errorf("needs %s, got %v; add a reshape", strings.Join(layouts[1:], " or "), sample(x))
	case follows:
		b.layer.Kind = strings.Replace(b.layer.Kind, "2d", fmt.Sprint(got, "d"), 1)
	case got != axes:
		fix := "add a reshape"
		if other := strings.Replace(b.layer.Kind, fmt.Sprint(axes, "d"), fmt.Sprint(got, "d"), 1); known && b.layer.origin == nil && isBuiltIn(other) {
			fix += ", or use " + other
		}
		return nil, fmt.Errorf("needs %s, got %v; %s", layouts[axes], sample(x), fix)
	}
	return x.Shape[1 : 1+got], nil
}

func isBuiltIn(name string) bool {
	return slices.ContainsFunc(Kinds.Kinds, func(k schema.Kind[Kind]) bool { return k.Name == name })
}

// dimensions writes lengths as in 28×28.
func dimensions(lengths []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(lengths), "[]"), " ", "×")
}
