package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/reg"
)

// x86LinearOps is linearOps for AVX2 and AVX-512.
type x86LinearOps struct {
	*target
	held map[float32]reg.Register
}

// constantCounter is a linearOps that only notes the constants.
type constantCounter struct{ used *[]float32 }

func (g constantCounter) plus(_ reg.Register, c float64, _ reg.Register) reg.Register {
	return g.times(math.Abs(c), nil)
}

func (g constantCounter) times(c float64, _ reg.Register) reg.Register {
	if c != 1 && !slices.Contains(*g.used, float32(c)) {
		*g.used = append(*g.used, float32(c))
	}
	return nil
}

// hold keeps as many of a transform's constants in registers, from here on, as its lines leave room for.
func (t *target) hold(transform tileTransform) algebra {
	var used []float32
	algebra{constantCounter{&used}, transform.form}.transform(transform.direction, make(line, transform.inputs()), func(reg.Register) {})
	const temporaries = 5
	g := x86LinearOps{t, map[float32]reg.Register{}}
	for _, value := range used[:min(len(used), t.registers-transform.inputs()-temporaries)] {
		g.held[value] = g.constant(float64(value))
	}
	return algebra{g, transform.form}
}

func (g x86LinearOps) constant(value float64) reg.Register {
	if held, ok := g.held[float32(value)]; ok {
		return held
	}
	bits, v := math.Float32bits(float32(value)), g.vector()
	g.VBROADCASTSS(g.table(fmt.Sprintf("float%08x", bits), bits), v)
	return v
}

func (g x86LinearOps) plus(x reg.Register, c float64, y reg.Register) reg.Register {
	v := g.vector()
	switch {
	case c == 1:
		g.VADDPS(y, x, v)
	case c == -1:
		g.VSUBPS(y, x, v)
	case c > 0:
		g.VMOVAPS(x, v)
		g.VFMADD231PS(g.constant(c), y, v)
	default:
		g.VMOVAPS(x, v)
		g.VFNMADD231PS(g.constant(-c), y, v)
	}
	return v
}

func (g x86LinearOps) times(c float64, x reg.Register) reg.Register {
	v := g.vector()
	g.VMULPS(g.constant(c), x, v)
	return v
}
